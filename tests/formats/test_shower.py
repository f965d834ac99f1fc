import pytest

from partonic import Job, run

pythia8 = pytest.importorskip("pythia8mc")
EVENTS = 1000


@pytest.mark.parametrize(
    "process", ["p p > t t~ j", "p p > j j", "p p > e+ ve j", "g g > t t~, (t > b w+, w+ > j j), t~ > b~ w-"]
)
def test_pythia_showers_every_event(process, client, tmp_path):
    keys = {
        "integration": {"relative_error": 0.02},
        "events": {"count": EVENTS},
        "variations": {"scales": True},
    }
    result = run(Job(process=process, cuts=["pt(j) > 30", "abs(eta(j)) < 5"], **keys), client, tmp_path)
    pythia = pythia8.Pythia("", False)
    for setting in (
        "Beams:frameType = 4",
        f"Beams:LHEF = {result.events}",
        "PartonLevel:MPI = off",
        "Print:quiet = on",
    ):
        assert pythia.readString(setting)
    assert pythia.init()
    for _ in range(EVENTS):
        assert pythia.next()
    info = pythia.infoPython()
    assert info.nAccepted() == EVENTS
    assert info.sigmaGen() * 1e9 == pytest.approx(result.cross_section, rel=1e-6)
    assert info.getWeightsDetailedSize() == 6
