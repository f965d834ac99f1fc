"""What training has learned about a job."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class State:
    """It depends on the physics and on the training points alone, so it serves any seed and any device."""

    round: int
    """How many rounds of training are done."""
    next_points: int
    """The size of the next round, or 0 once trained."""
    shares: NDArray[np.float64]
    """The probability that a point goes to each section."""
    probabilities: NDArray[np.float64]
    """Those of every choice of channel and of every knot of the VEGAS grids."""
    sections: NDArray[np.int32]
    """Two rows: the section of each subprocess, and where that section's probabilities start; or -1."""
    fitted: int = 0
    """How many of the rounds had enough points inside the cuts to count."""
    typical: float = 1.0
    """The root mean square weight in the last round."""
    maximum: float = 0.0
    """The weight that events are unweighted against, or 0 until `with_maximum` has set it."""
    efficiency: float = 0.0
    """The expected number of events per point."""
