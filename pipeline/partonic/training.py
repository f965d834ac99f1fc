"""Taking the training of an earlier run."""

from partonic import storage
from partonic.checkpoint import Checkpoint
from partonic.identity import NOT_TRAINED_ON, Identity, difference
from partonic.job import Job
from partonic.layout import Layout, read_json
from partonic_kernels.errors import InputError
from partonic_kernels.sampling.state import State


def trained_state(job: Job, identity: Identity) -> State | None:
    """The training that `job` takes from an earlier run, if it does."""
    if job.trained is None:
        return None
    earlier = Layout(job.trained)
    if not (earlier.claim.exists() and earlier.checkpoint.exists()):
        raise InputError(f"trained: {earlier.path} is not the output folder of a run, with its checkpoint")
    if key := difference(read_json(earlier.claim)["identity"], identity, NOT_TRAINED_ON):
        raise InputError(f"trained: the run in {earlier.path} differs in {key}")
    checkpoint: Checkpoint = storage.load(earlier.checkpoint)
    if checkpoint.state.next_points:
        raise InputError(f"trained: the run in {earlier.path} has not finished training")
    return checkpoint.state
