"""What makes two jobs the same: their keys, with files and functions known by their content."""

import functools
import hashlib
import json
import pickle
import re
import types
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from partonic.job_keys import Keys
from partonic.storage import digest
from partonic_kernels.model import locations
from partonic_kernels.sampling import physics
from partonic_kernels.sampling.pdf.files import locate

Identity = dict[str, Any]

NOT_TRAINED_ON = ("name", "seed", "trained", "integration", "events", "variations", "histograms")
"""Keys that may differ between a job and the one whose training it takes."""


@functools.lru_cache(maxsize=4096)
def _file_digest(path: Path, *stamp: int) -> str:
    """`stamp` changes with the file, and so keeps the cache true."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _content(paths: Iterable[Path]) -> str:
    files = [(path, path.stat()) for path in sorted(paths) if path.is_file()]
    return digest([_file_digest(path, stat.st_ctime_ns, stat.st_size) for path, stat in files])


def file_contents(model: str, param_card: str | None, pdf: str) -> dict[str, str]:
    """Digests of the files that a job reads."""
    contents = {"beams.pdf": _content(locate(pdf).iterdir())}
    if param_card:
        contents["param_card"] = _content([Path(param_card)])
    if model != "sm":
        parts = locations.locate(model)
        contents["model"] = digest([(_content(part.files()), part.restriction) for part in parts])
    return contents


def _names(code: types.CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(c) for c in code.co_consts if isinstance(c, types.CodeType)))


def _behaviour(value: Any, callers: tuple[Any, ...] = ()) -> Any:
    """What a function does, whatever its file, line or name: its code, and the values that the code reads."""
    if any(value is caller for caller in callers):
        return "itself"
    parts: Iterable[Any]
    match value:
        case None | str() | int() | float() | complex() | bytes():
            return repr(value)
        case types.ModuleType() | type():
            return value.__name__
        case types.FunctionType() if str(value.__module__).split(".")[0] in ("numpy", "partonic_kernels"):
            return value.__qualname__
        case types.FunctionType():
            read = [value.__globals__.get(name) for name in sorted(_names(value.__code__))]
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            parts = value.__code__, value.__defaults__, value.__kwdefaults__, read, cells
        case types.CodeType():
            parts = value.co_code, value.co_consts, value.co_names
        case types.MethodType():
            parts = value.__func__, value.__self__
        case functools.partial():
            parts = value.func, value.args, value.keywords
        case dict():
            parts = value.items()
        case set() | frozenset():
            parts = sorted(value, key=repr)
        case list() | tuple():
            parts = value
        case _ if isinstance(call := vars(type(value)).get("__call__"), types.FunctionType):
            parts = call, getattr(value, "__dict__", None)
        case _:
            return hashlib.sha256(pickle.dumps(value)).hexdigest()
    return [_behaviour(part, (*callers, value)) for part in parts]


def identity_of(job: Keys) -> Identity:
    """All that decides a job's result but its targets, by keys such as "seed" and "beams.energy"."""
    identity: Identity = {}
    for key, value in job.settings(lambda function: digest(_behaviour(function))).items():
        identity |= {f"{key}.{k}": v for k, v in value.items()} if isinstance(value, dict) else {key: value}
    if job.events:
        identity["events.format"] = f"{job.events.format}{', weighted' * job.events.weighted}"
    for key in ("integration.points", "integration.relative_error", "events.count", "events.weighted"):
        identity.pop(key, None)
    return identity | file_contents(job.model, job.param_card, job.beams.pdf)


def job_digest(identity: Identity) -> str:
    """It stays the same when a job is extended by events."""
    text = json.dumps(
        {key: value for key, value in identity.items() if key != "events.format"}, sort_keys=True
    )
    return digest(re.sub(r"\.0\b", "", text))  # 500 and 500.0 are one number.


def difference(first: Identity, second: Identity, ignoring: Iterable[str] = ()) -> str | None:
    """The first key in which two jobs differ, other than the keys and tables named in `ignoring`."""
    order = {key: place for place, key in enumerate(Keys.model_fields)}
    ordered = sorted(first | second, key=lambda key: order.get(key.split(".")[0], len(order)))
    keys = (key for key in ordered if not {key, key.split(".")[0]} & set(ignoring))
    return next((key for key in keys if first.get(key) != second.get(key)), None)


def physics_of(job: Keys) -> physics.Physics:
    return physics.Physics(
        processes=job.process,
        labels=tuple(job.labels.items()),
        flavours=job.flavours,
        model=job.model,
        restriction=job.restriction,
        param_card=job.param_card,
        parameters=tuple(job.parameters.items()),
        widths=job.widths,
        precision=job.precision,
        beams=physics.Beams(**dict(job.beams)),
        renormalisation=job.scales.renormalisation,
        factorisation=job.scales.factorisation,
        running_alpha_s=job.scales.running_alpha_s,
        cuts=job.cuts,
        cut_decays=job.cut_decays,
        resonance_window=job.resonance_window,
        histograms=tuple(physics.Histogram(h.name, h.axes()) for h in job.histograms),
        variations=physics.Variations(**dict(job.variations)),
        revision=digest(
            {
                key: v
                for key, v in identity_of(job).items()
                if key not in ("name", "seed", "trained", "events.format")
            }
        ),
    )
