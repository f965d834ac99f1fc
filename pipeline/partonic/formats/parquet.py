"""Events as Parquet: one row for each event, and a column of lists for each property of its particles."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from partonic.formats.header import Header
from partonic_kernels.sampling.events import EventBatch

METADATA_KEY = b"partonic"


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
    arrays = (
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


def write_table(table: Any, path: Path) -> None:
    """Integers go through a dictionary. Momenta are stored as they are, since they hardly compress."""
    leaves = {
        field.name + (".list.element" if pa.types.is_list(field.type) else ""): getattr(
            field.type, "value_type", field.type
        )
        for field in table.schema
    }
    repeating = ("weight", "alpha_qed", "mass.list.element")
    coded = [name for name, kind in leaves.items() if pa.types.is_integer(kind) or name in repeating]
    with path.open("wb") as file:
        pq.write_table(
            table,
            file,
            use_dictionary=coded,
            compression="none",
            write_statistics=False,
            write_batch_size=1 << 14,
        )
