"""model.c: the model's inputs, and the function that derives a skeleton's values from them.

The kernels are made for one blueprint, so that function refuses the values which would give another.
"""

from collections.abc import Iterator

from partonic_kernels.amplitude.blueprint import legs_of
from partonic_kernels.amplitude.engine import Engine
from partonic_kernels.export.c_syntax import braces, number, string
from partonic_kernels.export.formulas import Formulas
from partonic_kernels.model.definition import Definition
from partonic_kernels.model.evaluation import strong_parameters
from partonic_kernels.model.formulas import names_in
from partonic_kernels.model.inputs import BOTTOM, UNUSED_BLOCKS, is_repeated, settled_value
from partonic_kernels.model.model import Input
from partonic_kernels.model.slha import TEXT_BLOCKS

_AGAIN = "; export again with a card of these values"


def _refuse(condition: str, reason: str) -> str:
    return f"if ({condition}) return {string(reason)};"


class ModelSource:
    def __init__(self, engine: Engine, definition: Definition, widths: str, flavours: int) -> None:
        self._engine, self._definition, self._widths, self._flavours = engine, definition, widths, flavours
        self._formulas = Formulas(definition)
        self._species = [species for species in definition.species if species.pdg > 0]
        self._numbers = {species.pdg: n for n, species in enumerate(self._species)}
        self.sizes = {
            "INPUTS": len(definition.inputs),
            "NAMES": len(self._formulas.places),
            "PARTICLES": len(self._species),
            "VALUES": len(engine.skeleton.values) or 1,
        }

    def _mass(self, pdg: int) -> str:
        return f"s->masses[{self._numbers[abs(pdg)]}]"

    def _width(self, pdg: int) -> str:
        return f"s->widths[{self._numbers[abs(pdg)]}]"

    def _input(self, default: Input, exported: Input) -> str:
        definition, twin, settled = self._definition, None, 0.0
        if self._flavours == 5 and (default.block, default.indices) in BOTTOM:
            role = "HELD"
        elif default.name in definition.settled:
            role = "REPEATED" if is_repeated(definition, default) else "SETTLED"
            twin = definition.settled[default.name]
            settled = settled_value(definition, default.name, {twin: 1.0} if twin else {})
        else:
            role = "REQUIRED" if default.value else "OPTIONAL"
        key = braces([string(default.block), len(default.indices), braces(default.indices)])
        twin_place = self._formulas.places[twin] if twin else -1
        return braces([key, number(exported.value), role, twin_place, number(settled)])

    def _derived(self) -> Iterator[str]:
        """Couplings are wanted at g_s = 1, since the kernels put in each event's own."""
        places, strong = self._formulas.places, strong_parameters(self._definition, 1.0)
        for name, expression in self._formulas.derived.items():
            unit = f"unit ? {number(strong[name])} : " if name in strong else ""
            yield f"p[{places[name]}] = {unit}{expression};"

    def _particles(self) -> Iterator[str]:
        engine, skeleton = self._engine, self._engine.skeleton
        used = {abs(pdg) for pdg in (*skeleton.pdg, *engine.process.pdg)}
        branches = zip(skeleton.pdg, skeleton.blueprint.branches, strict=True)
        propagating = {abs(pdg) for pdg, branch in branches if branch.splittings}
        for species in self._species:
            pdg, name = species.pdg, species.name
            mass, width, particle = self._mass(pdg), self._width(pdg), engine.model.particles[pdg]
            yield f"z = {self._formulas(species.mass)};"
            yield f"{mass} = creal(z); {width} = z == 0 ? 0 : creal({self._formulas(species.width)});"
            negative = "" if species.spin == 2 and species.anti == pdg else f" || {mass} < 0"
            yield _refuse(f"!is_finite(z) || matters(cimag(z), z){negative}", f"{name} gets no physical mass")
            yield _refuse(f"!({width} >= 0)", f"the width of {name} is negative")
            if pdg in used:
                change = "loses its mass" if particle.mass else "gets a mass"
                yield _refuse(f"{mass} {'==' if particle.mass else '!='} 0", f"{name} {change}{_AGAIN}")
            if pdg in propagating and not particle.width and self._widths != "none":
                yield _refuse(f"{width} != 0", f"{name} gets a width{_AGAIN}")
            if (place := skeleton.places.get(pdg)) is not None:
                values = mass, f"1 / ({mass} * {mass})", f"fabs({mass}) * {width}"
                yield from (f"s->values[{place + n}] = {value};" for n, value in enumerate(values))
        for leg, pdg in enumerate(engine.process.pdg):
            yield f"s->leg_masses[{leg}] = fabs({self._mass(pdg)});"
        for (pdg, fed, widths), resonates in skeleton.thresholds.items():
            threshold = " + ".join(f"s->leg_masses[{leg}]" for leg in legs_of(fed))
            reach = f"fabs({self._mass(pdg)}) + {widths} * {self._width(pdg)}"
            change = f"can {'no longer' if resonates else 'now'} resonate, which decides on its width"
            reason = f"{engine.model.particles[pdg].name} {change}{_AGAIN}"
            yield _refuse(f"{self._width(pdg)} != 0 && ({threshold} < {reach}) != {int(resonates)}", reason)

    def _couplings(self) -> Iterator[str]:
        model, skeleton = self._engine.model, self._engine.skeleton
        for name, (formula, _) in self._definition.couplings.items():
            place, exported = skeleton.places.get(name), model.couplings.get(name)
            if exported and place is None:
                continue
            sources = ", ".join(sorted(names_in(formula) & self._formulas.places.keys()))
            coupling = f"the coupling {name} (of {sources})"
            yield f"z = {self._formulas(formula)};"
            if exported is None:
                yield _refuse("z != 0", f"{coupling} no longer vanishes{_AGAIN}")
                continue
            yield _refuse("!is_finite(z)", f"{coupling} is not finite")
            for part, kind in (("real", "a real"), ("imag", "an imaginary")):
                if not getattr(exported.value, part):
                    yield _refuse(f"matters(c{part}(z), z)", f"{coupling} gets {kind} part{_AGAIN}")
            yield f"s->values[{place}] = z;"

    def text(self) -> str:
        model, places = self._engine.model, self._formulas.places
        alpha_s = f"creal(p[{places['aS']}])" if "aS" in places else number(model.alpha_s)
        inputs = map(self._input, self._definition.inputs, model.inputs)
        particles = (braces([species.pdg, string(species.name)]) for species in self._species)
        unit = strong_parameters(self._definition, 1.0)["aS"]
        lines = [
            '#include "arithmetic.h"',
            f"const char *const names[] = {braces(map(string, places))};",
            f"const struct input inputs[] = {braces(inputs)};",
            f"const struct particle particles[] = {braces(particles)};",
            f"const char *const idle_blocks[] = {braces([*map(string, sorted(UNUSED_BLOCKS)), 'NULL'])};",
            f"const char *const text_blocks[] = {braces([*map(string, TEXT_BLOCKS), 'NULL'])};",
            "static void fill(number *p, const double *given, bool unit) {",
            "for (int i = 0; i < INPUTS; ++i)",
            f'  p[i] = unit && !strcmp(names[i], "aS") ? {number(unit)} : given[i];',
            *self._derived(),
            "}",
            "const char *derive(struct state *s) {",
            "number *p = s->named, z, at_unit_strength[NAMES];",
            "fill(p, s->inputs, false);",
            f"s->alpha_s = {alpha_s};",
            _refuse("!(s->alpha_s > 0)", "aS must be positive"),
            "memset(s->values, 0, sizeof s->values);",
            *self._particles(),
            "fill(p = at_unit_strength, s->inputs, true);",
            *self._couplings(),
            "return NULL;",
            "}",
        ]
        return "\n".join(lines) + "\n"
