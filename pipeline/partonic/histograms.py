"""A job's histograms, from its tally."""

from typing import Any

import hist
import numpy as np

from partonic.arrays.histogram import to_hist
from partonic_kernels.sampling.physics import Axis, Physics
from partonic_kernels.sampling.setup import prepare
from partonic_kernels.sampling.tally import Tally

PREVIEWS, PREVIEW_BINS = 12, 200


def _label(axis: Axis) -> str:
    return axis.observable if isinstance(axis.observable, str) else getattr(axis.observable, "__name__", "")


def histograms_of(physics: Physics, tally: Tally) -> dict[str, hist.Hist[Any]]:
    variations = [variation.name for variation in prepare(physics).variations]
    return {
        h.name: to_hist(
            [axis.binning for axis in h.axes],
            *tally.histogram(h.name),
            names=[_label(axis) for axis in h.axes],
            variations=variations,
        )
        for h in physics.histograms
    }


def previews(physics: Physics, tally: Tally) -> dict[str, dict[str, Any]]:
    """The first histograms, small enough to show live: central values along the first axis, in few bins."""
    shown = {}
    for histogram in physics.histograms[:PREVIEWS]:
        sums = tally.histograms[histogram.name]
        if sums.ndim > 1 + len(histogram.axes):
            sums = sums[..., 0]
        edges = histogram.axes[0].binning.edges
        starts = np.arange(0, len(edges) - 1, -(-(len(edges) - 1) // PREVIEW_BINS))
        values, squares = np.add.reduceat(
            sums.reshape(2, len(edges) + 1, -1).sum(axis=2)[:, 1:-1], starts, axis=1
        )
        shown[histogram.name] = {
            "label": _label(histogram.axes[0]),
            "edges": edges[[*starts, -1]].tolist(),
            "values": (values / tally.points).tolist(),
            "errors": (np.sqrt(squares) / tally.points).tolist(),
        }
    return shown
