import json

import hist
import numpy as np
import pytest
import uproot

from partonic import InputError
from partonic.formats.histograms import read_histograms, write_histograms
from partonic.formats.plots import figure, write_plots

NAME = "p_T; $1"


@pytest.fixture
def histograms():
    random = np.random.default_rng(0)
    x, y, w = random.exponential(70, 2000) - 5, random.normal(size=2000), random.uniform(0.1, 1, 2000)
    pt = hist.axis.Regular(10, 0, 200, label="pt(t)")
    names = ["central", "muR=2 muF=1", "muR=0.5 muF=1", "member=1", "card"]
    varied = hist.Hist(pt, hist.axis.StrCategory(names, overflow=False), storage="weight")
    for name, factor in zip(names, (1, 0.8, 1.3, 1.05, 2), strict=True):
        varied.fill(x, name, weight=factor * w)
    plane = hist.Hist(pt, hist.axis.Variable([-2, -1, 0.5, 3], label="y(t)"), storage="weight").fill(
        x, y, weight=w
    )
    return {NAME: varied, "plane": plane}


def test_json_reads_back_exactly(histograms, tmp_path):
    write_histograms(histograms, tmp_path)
    assert read_histograms(tmp_path) == histograms
    assert read_histograms(tmp_path)["plane"].axes[1].label == "y(t)"
    assert json.loads((tmp_path / "histograms.json").read_text())["plane"]["uhi_schema"] == 1
    (tmp_path / "histograms.json").write_text("{")
    with pytest.raises(InputError, match="cannot read the histograms"):
        read_histograms(tmp_path)


def test_root_has_sums_and_squares_with_flow_bins(histograms, tmp_path):
    write_histograms(histograms, tmp_path)
    expected = {
        "plane": histograms["plane"],
        "p_T%3B%20%241": histograms[NAME][:, "central"],
        "p_T%3B%20%241.variations/muR=0.5_muF=1": histograms[NAME][:, "muR=0.5 muF=1"],
    }
    with uproot.open(tmp_path / "histograms.root") as file:
        for key, histogram in expected.items():
            np.testing.assert_array_equal(file[key].values(flow=True), histogram.values(flow=True))
            np.testing.assert_array_equal(file[key].variances(flow=True), histogram.variances(flow=True))


def test_yoda_has_sums_and_squares_with_flow_bins(histograms, tmp_path):
    yoda = pytest.importorskip("babyyoda.grogu")
    write_histograms(histograms, tmp_path)
    read = yoda.read(str(tmp_path / "histograms.yoda"))
    expected = {"plane": histograms["plane"], "p_T%3B%20%241[member=1]": histograms[NAME][:, "member=1"]}
    for key, histogram in expected.items():
        stored = read[f"/PARTONIC/{key}"]
        assert list(stored.xEdges()) == list(histogram.axes[0].edges)
        assert [b.sumW() for b in stored.bins(True)] == list(histogram.values(flow=True).ravel("F"))
        assert [b.sumW2() for b in stored.bins(True)] == list(histogram.variances(flow=True).ravel("F"))


def test_a_plot_shows_densities_errors_and_bands(histograms):
    main, ratio = figure(histograms[NAME], NAME).axes
    central = histograms[NAME][:, "central"]
    np.testing.assert_allclose(main.lines[-1].get_ydata()[:-1], central.values() / 20)
    lengths = [top[1] - bottom[1] for bottom, top in main.collections[-1].get_segments()]
    np.testing.assert_allclose(lengths, 2 * np.sqrt(central.variances()) / 20)
    scale_band = ratio.collections[0].get_paths()[0].vertices[:, 1]
    assert (scale_band.min(), scale_band.max()) == pytest.approx((0.8, 1.3))
    legend = [text.get_text() for text in main.get_legend().get_texts()]
    assert legend == ["range of scales", "range of PDF members", "card", "central"]
    assert main.get_ylabel().endswith("d pt(t) [pb/GeV]")


def test_awkward_histograms_are_written_and_drawn(histograms, tmp_path):
    endless = hist.Hist(hist.axis.Variable([-np.inf, 0, 1, np.inf]), storage="weight").fill(
        [0.5, 2], weight=-1
    )
    fine = hist.Hist(hist.axis.Regular(20_001, 0, 1), storage="weight").fill([0.5])
    awkward = {
        "empty": histograms[NAME] * 0,
        "flat": histograms["plane"] * 0,
        "\\frac{$": endless,
        "fine": fine,
    }
    write_histograms(awkward, tmp_path)
    write_plots(awkward, tmp_path / "plots")
    assert sorted(path.stem for path in (tmp_path / "plots").iterdir()) == sorted(awkward)
    assert len(figure(fine, "fine").axes[0].lines[0].get_xdata()) <= 1001
