"""The errors that users are meant to read: each is one line that names its cause."""

import difflib
from collections.abc import Iterable


class PartonicError(Exception):
    """Base of every error that the command line prints without a traceback."""


class InputError(PartonicError, ValueError):
    """The user's process, job, card or array is wrong, unsupported or past a stated limit."""


class VanishingError(InputError):
    """A process has diagrams, but they add up to zero."""


class DeviceError(PartonicError, RuntimeError):
    """The requested device is missing or unusable."""


def unknown(kind: str, name: object, choices: Iterable[str]) -> InputError:
    """The error for a `name` that is not among `choices`, with the nearest valid one."""
    nearest = difflib.get_close_matches(str(name)[:100], sorted(choices), n=1, cutoff=0)
    hint = f"; did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"unknown {kind} {name!r}{hint}")
