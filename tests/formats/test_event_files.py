import gzip
import json
from xml.etree import ElementTree

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from formats_tools import made_up_events, made_up_header
from partonic import PartonicError
from partonic.formats.digits import format_lines
from partonic.formats.events import join, write_shard

BATCHES = [made_up_events(size, seed=size) for size in (37, 1, 100)]


def written(folder, format):
    shards = [folder / f"shard{number}" for number in range(len(BATCHES))]
    for batch, shard in zip(BATCHES, shards, strict=True):
        write_shard(batch, shard, format, made_up_header())
    join(shards, folder / f"events.{format}", format, made_up_header())
    return folder / f"events.{format}"


def whole(name):
    return np.concatenate([getattr(batch, name) for batch in BATCHES])


@given(st.lists(st.floats(-8e99, 8e99), min_size=1), st.integers(-9999, 99999))
@example([9.99999999996, 9.99999999994, 1e-99, 1e22, 1e23, -0.0, 5e-324, 173.0, 0.1, 1000.0], 0)
def test_digits_are_those_of_printf(reals, whole_number):
    lines = format_lines("{5} {e}\n", np.full(len(reals), whole_number), np.array(reals))
    for line, real in zip(lines, reals, strict=True):
        # A number within rounding of a tie may go either way.
        near = [real * (1 + shift) if abs(real) >= 1e-99 else 0.0 for shift in (0, -1e-15, 1e-15)]
        assert line.tobytes().decode() in [f"{whole_number:5} {x:+.10e}\n" for x in near]


@pytest.mark.parametrize(("whole_number", "real"), [(1, np.nan), (1, np.inf), (1, 1e100), (100_000, 1.0)])
def test_what_does_not_fit_is_refused(whole_number, real):
    with pytest.raises(PartonicError, match="cannot write"):
        format_lines("{5} {e}\n", np.array([whole_number]), np.array([real]))


@pytest.mark.parametrize("format", ["lhe", "lhe.gz"])
def test_pylhe_reads_every_event_and_weight(tmp_path, format):
    pylhe = pytest.importorskip("pylhe")
    file = pylhe.LHEFile.fromfile(written(tmp_path, format))
    events, beams = list(file.events), file.init.initInfo
    assert (beams.beamB, beams.energyB, beams.PDFsetA, beams.weightingStrategy) == (-2212, 4000, 247000, -4)
    assert [(p.xSection, p.error, p.procId) for p in file.init.procInfo] == [(500.25, 0.5, 1), (4, 0.125, 2)]
    particles = [particle for event in events for particle in event.particles]
    columns = {
        "weight": [e.eventinfo.weight for e in events],
        "process": [e.eventinfo.pid for e in events],
        "scale": [e.eventinfo.scale for e in events],
        "renormalisation_scale": [e.scales["mur"] for e in events],
        "alpha_s": [e.eventinfo.aqcd for e in events],
        "alpha_qed": [e.eventinfo.aqed for e in events],
        "variations": [(e.weights["1"], e.weights["2"]) for e in events],
        "pdg": [p.id for p in particles],
        "status": [p.status for p in particles],
        "mothers": [(p.mother1, p.mother2) for p in particles],
        "colours": [(p.color1, p.color2) for p in particles],
        "momenta": [(p.e, p.px, p.py, p.pz) for p in particles],
        "mass": [p.m for p in particles],
        "spin": [p.spin for p in particles],
    }
    for name, values in columns.items():
        np.testing.assert_allclose(values, whole(name), rtol=5.1e-11, err_msg=name)


def test_the_file_is_strict_xml_whatever_the_job_holds(tmp_path):
    root = ElementTree.parse(written(tmp_path, "lhe")).getroot()
    assert (
        root.find("header/job").text.strip()
        == 'name = "a < b & ]]> </job> \N{REPLACEMENT CHARACTER} <event>"'
    )
    assert json.loads(root.find("header/partonic").text)["format_version"] == 1
    assert [group.get("name") for group in root.iter("weightgroup")] == ["scale_variation", "PDF_variation"]
    assert root.find(".//weight").attrib == {"id": "1", "MUR": "2.0", "MUF": "1.0", "PDF": "247000"}
    assert len(root.findall("event")) == 138


def test_gzip_holds_the_same_text_and_no_time(tmp_path):
    packed = written(tmp_path, "lhe.gz").read_bytes()
    assert gzip.decompress(packed) == written(tmp_path, "lhe").read_bytes()
    assert packed[4:8] == bytes(4)


def test_parquet_holds_every_bit(tmp_path):
    table = pq.read_table(written(tmp_path, "parquet"))
    for name in ("weight", "process", "scale", "renormalisation_scale", "alpha_s", "alpha_qed"):
        np.testing.assert_array_equal(table[name], whole(name))
    np.testing.assert_array_equal(table["weight_muR=2_muF=1"], whole("variations")[:, 0])
    lists = {"pdg": "pdg", "status": "status", "mass": "mass", "spin": "spin", "momenta": "E px py pz"}
    for name, columns in (lists | {"mothers": "mother1 mother2", "colours": "colour anticolour"}).items():
        flat = np.column_stack([np.concatenate(table[column].to_pylist()) for column in columns.split()])
        np.testing.assert_array_equal(flat.squeeze(), whole(name))
    assert json.loads(table.schema.metadata[b"partonic"])["beam_pdg"] == [2212, -2212]


@pytest.mark.filterwarnings("ignore:The inplace keyword")  # From pandas, about Dask's own code.
def test_dask_opens_the_parquet_folder(tmp_path):
    import dask.dataframe

    frame = dask.dataframe.read_parquet(written(tmp_path, "parquet")).compute(scheduler="synchronous")
    np.testing.assert_array_equal(frame["weight"], whole("weight"))
    np.testing.assert_array_equal(np.concatenate(frame["px"].to_list()), whole("momenta")[:, 1])
