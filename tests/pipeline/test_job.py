import tomllib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partonic import InputError, Job
from partonic.identity import difference, identity_of, job_digest
from partonic.job_file import to_toml
from pipeline_tools import JOBS, MUONS, card, muons

TOPS = 'process = "p p > t t~"\n'
HISTOGRAM = TOPS + '[[histograms]]\nname = "a"\nobservable = "pt(t)"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the key process is missing"),
        ('proces = "p p > t t~"', "unknown key 'proces'; did you mean 'process'?"),
        (TOPS + "[beams]\nenergies = [1, 1]", "unknown key 'energies' in [beams]; did you mean 'energy'?"),
        (TOPS + "[beams]\nseed = 2", "unknown key 'seed' in [beams]; it belongs at the top"),
        (TOPS + "points = 100", "unknown key 'points'; it belongs under [integration]"),
        (TOPS + "[scales]\nrenormalization = 91", "did you mean 'renormalisation'?"),
        (TOPS + "[beams]\nenergy = 13000", "beams.energy: expected two values, one for each beam"),
        (TOPS + "[beams]\nenergy = [nan, 1]", "beams.energy[0] should be a finite number"),
        (TOPS + "seed = -1", "seed should be greater than or equal to 0, not -1"),
        (TOPS + "seed = true", "seed: expected a number, not true"),
        (TOPS + "seed = 1.5", "seed should be a valid integer, not 1.5"),
        (TOPS + "cuts = [30]", "cuts[0]: expected an expression in quotes, not 30"),
        (TOPS + "[scales]\nfactorisation = 0", "a fixed scale is a positive number"),
        (TOPS + "[integration]\npoints = 100\nrelative_error = 0.1", "not both"),
        (TOPS + '[events]\ncount = 1\nformat = "lhe.gzip"', "did you mean 'lhe.gz'?"),
        (TOPS + "[events]\ncount = 0", "events.count should be greater than or equal to 1"),
        (TOPS + '[histograms]\nname = "a"', "histograms should be a list"),
        (HISTOGRAM + "bins = 5", "bins = 5 needs a range"),
        (HISTOGRAM + "bins = [3, 2]", "must increase"),
        (HISTOGRAM + "bins = 5\nrange = 7", "range"),
        (
            HISTOGRAM + "bins = [1, 2]\n" + HISTOGRAM.removeprefix(TOPS) + "bins = [1, 2]",
            "two histograms are named",
        ),
        (HISTOGRAM.replace('"a"', '"../a"') + "bins = [1, 2]", "no slash"),
        (HISTOGRAM + 'bins = "123"', "histograms[0].bins: expected a number, not '123'"),
        (HISTOGRAM.replace("pt(t)", "ptt(t)") + "bins = [1, 2]", "did you mean 'pt'?"),
        ('process = "p p > t tbar"', "'tbar'"),
        ('process = "p p > t t"', "p p > t t"),
        ('process = "p p > t t~ j"', "pt(j)"),
        (TOPS + 'param_card = "missing.dat"', "missing.dat"),
        (TOPS + '[beams]\npdf = "NNPDF23"', "NNPDF23_lo_as_0130_qed"),
        (
            "process = p p > t t~",
            "not valid TOML: Invalid value (at line 1, column 11): 'process = p p > t t~'",
        ),
        ("cuts = " + "[" * 100_000, "too deeply"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_wrong_job_gets_one_line_that_names_the_cause(tmp_path, text, message):
    (tmp_path / "job.toml").write_text(text)
    with pytest.raises(InputError) as error:
        Job.load(tmp_path / "job.toml")
    assert message in str(error.value)
    assert str(error.value).startswith(str(tmp_path / "job.toml"))
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("path", sorted(JOBS.glob("*.toml")), ids=lambda path: path.name)
def test_the_examples_survive_windows_and_a_round_trip(tmp_path, path):
    job = Job.load(path)
    (tmp_path / "windows.toml").write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    (tmp_path / "again.toml").write_text(job.to_toml())
    assert Job.load(tmp_path / "windows.toml") == Job.load(tmp_path / "again.toml") == job


@given(st.text(), st.text(), st.floats(allow_nan=False))
def test_any_text_stays_text_in_toml(key, text, number):
    keys = {"name": text, "parameters": {key: number}}
    assert tomllib.loads(to_toml(keys)) == keys


def test_numbers_may_be_typed_in_any_way():
    typed = muons(seed=np.int64(1), integration={"points": 2e5}, beams={"energy": np.array([500.0, 500])})
    assert typed == muons(integration={"points": 200_000})


def test_paths_are_relative_to_the_job_file_and_known_by_their_content(tmp_path):
    for name, mass in (("a", 173), ("b", 173), ("c", 170)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "card.dat").write_text(card(MT=mass))
        (tmp_path / name / "job.toml").write_text(TOPS + 'param_card = "card.dat"')
    a, b, c = (identity_of(Job.load(tmp_path / name / "job.toml")) for name in "abc")
    assert (difference(a, b), difference(a, c)) == (None, "param_card")


def test_a_function_is_known_by_what_it_does():
    def cut(limit):
        return lambda event: event["mu-"][0].pt > limit

    def twin(limit):
        return lambda event: event["mu-"][0].pt > limit

    first, same, other = (identity_of(muons(cuts=[f])) for f in (cut(10), twin(10), cut(20)))
    assert (difference(first, same), difference(first, other)) == (None, "cuts")


def test_order_and_spelling_of_numbers_do_not_make_another_job():
    histogram = MUONS["histograms"][0] | {"range": [-2.0, 2.0]}
    first = muons(parameters={"MZ": 91, "WZ": 2})
    second = muons(parameters={"WZ": 2.0, "MZ": 91.0}, histograms=[histogram], seed=1)
    assert job_digest(identity_of(first)) == job_digest(identity_of(second))


def test_replace_keeps_the_rest_of_a_table():
    job = Job(**MUONS).replace(integration={"relative_error": 0.01})
    assert job.integration.model_dump() == {"relative_error": 0.01, "points": None, "chunk_points": 4096}
