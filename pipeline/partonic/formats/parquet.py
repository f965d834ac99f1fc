"""Events as Parquet: one row for each event, and a column of lists for each property of its particles."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from partonic.formats.header import Header
from partonic_kernels.errors import InputError
from partonic_kernels.reweighting.records import EventError, Records
from partonic_kernels.sampling.events import EventBatch

METADATA_KEY = b"partonic"


def part_name(number: int) -> str:
    return f"part-{number:06}.parquet"


def weight_column(name: str) -> str:
    return "weight_" + name.replace(" ", "_")


def arrow_array(values: NDArray[Any]) -> Any:
    """Unlike `pyarrow.array`, this does not import pandas, which takes longer than a small job."""
    buffers = [None, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def events_table(batch: EventBatch, header: Header) -> Any:
    scalars = ("weight", "process", "scale", "renormalisation_scale", "alpha_s", "alpha_qed")
    columns = {name: arrow_array(getattr(batch, name)) for name in scalars}
    for variation, weights in zip(header.variations, batch.variations.T, strict=True):
        columns[weight_column(variation.name)] = arrow_array(weights)
    names = (
        "pdg",
        "status",
        "mother1",
        "mother2",
        "colour",
        "anticolour",
        "E",
        "px",
        "py",
        "pz",
        "mass",
        "spin",
    )
    arrays: tuple[Any, ...] = (
        batch.pdg,
        batch.status,
        *batch.mothers.T,
        *batch.colours.T,
        *batch.momenta.T,
        batch.mass,
        batch.spin,
    )
    offsets = arrow_array(batch.offsets)
    for name, values in zip(names, map(arrow_array, arrays), strict=True):
        kind = pa.list_(pa.field("element", values.type, nullable=False))
        columns[name] = pa.ListArray.from_arrays(offsets, values, type=kind)
    facts = header.provenance | {
        "beam_pdg": header.beam_pdg,
        "beam_energy": header.beam_energy,
        "pdf_id": header.pdf_id,
        "cross_sections": header.cross_sections,
        "variations": [variation._asdict() for variation in header.variations],
        "param_card": header.param_card,
        "job": header.job,
    }
    fields = [pa.field(name, column.type, nullable=False) for name, column in columns.items()]
    schema = pa.schema(fields, {METADATA_KEY: json.dumps(facts)})
    return pa.Table.from_arrays(list(columns.values()), schema=schema)


def write_table(table: Any, file: Any) -> None:
    """Integers go through a dictionary. Momenta are stored as they are, since they hardly compress."""
    leaves = {
        field.name + (".list.element" if pa.types.is_list(field.type) else ""): getattr(
            field.type, "value_type", field.type
        )
        for field in table.schema
    }
    repeating = ("weight", "alpha_qed", "mass.list.element")
    coded = [name for name, kind in leaves.items() if pa.types.is_integer(kind) or name in repeating]
    pq.write_table(
        table,
        file,
        use_dictionary=coded,
        compression="none",
        write_statistics=False,
        write_batch_size=1 << 14,
    )


def read_facts(path: Path) -> tuple[dict[str, Any], list[str]]:
    """The header of a part, and the names of its columns."""
    try:
        with path.open("rb") as file:
            schema = pq.read_schema(file)
        facts = json.loads((schema.metadata or {})[METADATA_KEY])
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"cannot read {path}: {error}") from None
    except (KeyError, ValueError):
        raise InputError(f"{path} was not written by Partonic: it does not name its process") from None
    return facts, schema.names


class Part:
    """One Parquet file of events, read into columns and given further weights."""

    def __init__(self, content: bytes) -> None:
        try:
            self._table = table = pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
            whole = {name: table[name].combine_chunks() for name in table.column_names}

            def flat(name: str, dtype: type = np.float64) -> Any:
                values = whole[name].flatten() if pa.types.is_list(whole[name].type) else whole[name]
                return np.from_dlpack(values).astype(dtype, copy=False)

            self.records = Records(
                weight=flat("weight"),
                process=flat("process", np.int64),
                alpha_s=flat("alpha_s"),
                offsets=np.from_dlpack(whole["pdg"].offsets).astype(np.int64),
                pdg=flat("pdg", np.int64),
                status=flat("status", np.int64),
                mother=flat("mother1", np.int64),
                momenta=np.column_stack([flat(name) for name in ("E", "px", "py", "pz")]),
                spin=flat("spin"),
            )
        except (OSError, KeyError, ValueError, pa.ArrowException) as error:
            raise EventError(0, f"its part is damaged or lacks a column: {error}") from None

    def with_weights(self, ids: Sequence[str], weights: NDArray[np.float64]) -> bytes:
        table = self._table
        for name, column in zip(ids, weights.T, strict=True):
            table = table.append_column(
                pa.field(weight_column(name), pa.float64(), nullable=False), arrow_array(column)
            )
        write_table(table, sink := pa.BufferOutputStream())
        return bytes(sink.getvalue())
