"""The keys of a job, with their types, limits and defaults."""

import os
import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from partonic_kernels.analysis.binning import binning
from partonic_kernels.model.locations import anchored
from partonic_kernels.sampling import physics

MOST_POINTS = 2**62
MOST_HISTOGRAMS = 1000


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, not {str(value).lower()}")
    return value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) or callable(value) else value


def _formula(value: Any) -> Any:
    if isinstance(value, str) or callable(value):
        return value
    raise ValueError(f"expected an expression in quotes, not {value!r:.60}")


def _scale(value: Any) -> Any:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return _formula(value)
    if not 0 < value < 1e19:
        raise ValueError(f"a fixed scale is a positive number of GeV, not {value}")
    return float(value)


def _pair(value: Any) -> Any:
    if isinstance(value, str | int | float) or (isinstance(value, list | tuple) and len(value) != 2):
        raise ValueError(f"expected two values, one for each beam, not {value!r:.60}")
    return value


def _plain(value: Any) -> Any:
    """Paths as strings, and arrays and tuples as lists."""
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else value


def _numbers(value: Any) -> Any:
    """A number, or lists of them."""
    if isinstance(value, list):
        return [_numbers(item) for item in value]
    if value is not None and (isinstance(value, bool) or not isinstance(value, int | float)):
        raise ValueError(f"expected a number, not {value!r:.60}")
    return value


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))


Number = Annotated[float, BeforeValidator(_not_boolean), Field(allow_inf_nan=False)]
Whole = Annotated[int, BeforeValidator(_not_boolean)]
Count = Annotated[Whole, Field(ge=1, le=MOST_POINTS)]
Formula = Annotated[Any, AfterValidator(_formula)]
Scale = Annotated[Any, AfterValidator(_scale)]
Location = Annotated[str, BeforeValidator(_plain), AfterValidator(_absolute)]
Numbers = Annotated[Any, BeforeValidator(_plain), AfterValidator(_numbers)]
Energy = Annotated[Number, Field(gt=0)]
Polarisation = Annotated[Number, Field(ge=-1, le=1)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Beams(Table):
    energy: Annotated[tuple[Energy, Energy], BeforeValidator(_pair)] = physics.Beams.energy
    hadrons: Annotated[tuple[physics.Hadron, physics.Hadron], BeforeValidator(_pair)] = physics.Beams.hadrons
    polarisation: Annotated[tuple[Polarisation, Polarisation], BeforeValidator(_pair)] = (0.0, 0.0)
    pdf: Annotated[str, BeforeValidator(_plain)] = physics.DEFAULT_PDF
    member: Annotated[Whole, Field(ge=0)] = 0

    @field_validator("pdf")
    @classmethod
    def _folder(cls, pdf: str) -> str:
        return _absolute(pdf) if os.sep in pdf or os.path.isdir(pdf) else pdf


class Scales(Table):
    renormalisation: Scale = "HT/2"
    factorisation: Scale = "HT/2"
    running_alpha_s: bool = False


class Integration(Table):
    relative_error: Annotated[Number, Field(gt=0, lt=1)] | None = None
    points: Annotated[Count, Field(ge=2)] | None = None
    chunk_points: Annotated[Count, Field(le=2**40)] | None = None

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if self.relative_error and self.points:
            raise ValueError("give either relative_error or points, not both")
        return self


class Events(Table):
    count: Count
    format: Literal["lhe.gz", "lhe", "parquet"] = "lhe.gz"
    weighted: bool = False


class Variations(Table):
    scales: bool = False
    pdf_members: tuple[Annotated[Whole, Field(ge=0)], ...] | Literal["all"] = ()


class Histogram(Table):
    name: Annotated[str, Field(min_length=1, max_length=100)]
    observable: Annotated[tuple[Formula, ...], BeforeValidator(_listed), Field(min_length=1, max_length=2)]
    bins: Numbers
    range: Numbers = None

    @field_validator("name")
    @classmethod
    def _file_name(cls, name: str) -> str:
        if re.search(r"^\.|[/\\\x00-\x1f]", name) or len(name.encode()) > 200:
            raise ValueError(
                f"{name!r} names a file: keep it short, with no slash, line break or leading dot"
            )
        return name

    @model_validator(mode="after")
    def _binned(self) -> Self:
        self.axes()
        return self

    def axes(self) -> tuple[physics.Axis, ...]:
        bins, ranges = [self.bins], [self.range]
        if len(self.observable) == 2:
            bins, ranges = self.bins, self.range or [None, None]
            if not all(isinstance(given, list) and len(given) == 2 for given in (bins, ranges)):
                raise ValueError("with two observables, bins and range each hold two entries, one per axis")
        if any(limits is not None and not isinstance(limits, list) for limits in ranges):
            raise ValueError(f"a range is two numbers, such as [0, 500], not {self.range}")
        return tuple(
            physics.Axis(observable, binning(number, None if limits == [] else limits))
            for observable, number, limits in zip(self.observable, bins, ranges, strict=True)
        )


def _distinct(histograms: tuple[Histogram, ...]) -> tuple[Histogram, ...]:
    names = [histogram.name for histogram in histograms]
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"two histograms are named {name!r}")
    return histograms


Histograms = Annotated[tuple[Histogram, ...], Field(max_length=MOST_HISTOGRAMS), AfterValidator(_distinct)]


class Keys(Table):
    process: Annotated[tuple[str, ...], BeforeValidator(_listed), Field(min_length=1)]
    name: Annotated[str, Field(max_length=1000)] = ""
    seed: Annotated[Whole, Field(ge=0, lt=2**64)] = 1
    cuts: Annotated[tuple[Formula, ...], BeforeValidator(_listed)] = ()
    cut_decays: bool = True
    resonance_window: Annotated[Number, Field(gt=0)] | None = None
    flavours: Literal[4, 5] = 4
    model: Annotated[str, BeforeValidator(_plain)] = "sm"
    restriction: str | None = None
    param_card: Location | None = None
    widths: Literal["auto", "all", "s-channel", "none"] = "auto"
    precision: Literal["double", "mixed", "single"] = "double"
    trained: Location | None = None
    labels: dict[str, str] = Field(default_factory=dict)
    parameters: dict[str, Number] = Field(default_factory=dict)
    beams: Beams = Beams()
    scales: Scales = Scales()
    integration: Integration = Integration()
    events: Events | None = None
    variations: Variations = Variations()
    histograms: Histograms = ()

    @field_validator("model")
    @classmethod
    def _model_folder(cls, model: str) -> str:
        return anchored(model)

    def settings(
        self, function: Callable[[Any], Any] = lambda f: f"<function {getattr(f, '__name__', '')}>"
    ) -> Any:
        """The keys that differ from their defaults, as JSON values. `function` names a user's function."""
        return self.model_dump(mode="json", exclude_defaults=True, fallback=function)
