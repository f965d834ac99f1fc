"""The inline schedule: straight-line code in one thread per event, for processes that fit in registers."""

from collections.abc import Sequence
from typing import Any

from partonic_kernels import ir
from partonic_kernels.amplitude.algebra import Complex, Wave, assemble, parts
from partonic_kernels.amplitude.currents import Current
from partonic_kernels.amplitude.helicities import HelicityGraph
from partonic_kernels.amplitude.kinematics import Kinematics
from partonic_kernels.amplitude.recipes import Recipe, RecipeWriter


def _chosen(waves: Sequence[Wave], state: ir.Value, dtype: ir.DType) -> Wave:
    result = parts(waves[0])
    for number, wave in enumerate(waves[1:], 1):
        result = [
            old
            if ir.is_zero(old) and ir.is_zero(new)
            else ir.where(state == number, state.graph.constant(new, dtype), old)
            for new, old in zip(parts(wave), result, strict=True)
        ]
    return assemble((True,) * len(result), result)


def whole_recipe(graph: HelicityGraph, outputs: Sequence[Current]) -> tuple[Recipe, list[Any]]:
    """One recipe for everything, which computes each current just before its first use, and its keys."""
    writer = RecipeWriter(graph.patterns, graph.blueprint.parts, stored=())
    for task in graph.needed(graph.amplitude_tasks, outputs):
        writer.compute(task)
    return writer.finish(outputs), writer.keys


def trace_inline(
    event: Kinematics, graph: HelicityGraph, outputs: Sequence[Current], power: int, add_passes: bool
) -> None:
    """Write `results[pass, output, event]` or, with `add_passes`, their sum over the passes."""
    k, dtype = event.k, event.current_dtype
    recipe, keys = whole_recipe(graph, outputs)
    results, factor = k.output("results", ir.F64), event.normalisation(power)

    def states_of(slot: int) -> list[Wave]:
        (kind, pattern), key = recipe.slots[slot], keys[slot]
        if kind == "number":
            return [(Complex.of(key),)]
        if kind == "parameter":
            place = event.parameters.place(key)
            return [
                assemble(pattern, (ir.cast(event.values[place + n], dtype) for n in (0, 1) if pattern[n]))
            ]
        if kind != "leg":
            return [event.quantity(kind, key)]
        waves = event.waves(key.mask.bit_length() - 1, graph.summed)
        return waves if key.state is None else [waves[key.state]]

    if len(graph.passes) == 1:
        for number, (value,) in enumerate(recipe.trace(lambda slot: states_of(slot)[0])):
            results[number * k.size + k.index] = factor * ir.cast(value.re, ir.F64)
        return

    inputs = {n: states_of(n) for n, slot in enumerate(recipe.slots) if slot.kind != "computed"}
    table, totals = k.table(graph.passes, ir.I32), [k.variable(0.0) for _ in outputs if add_passes]
    for turn in k.range(len(graph.passes)):

        def read(slot: int, turn: ir.Value = turn) -> Wave:
            if len(inputs[slot]) == 1:
                return inputs[slot][0]
            column = graph.looped.index(keys[slot].mask.bit_length() - 1)
            return _chosen(inputs[slot], table[turn * len(graph.looped) + column], dtype)

        for number, (value,) in enumerate(recipe.trace(read)):
            if add_passes:
                totals[number].set(totals[number].get() + ir.cast(value.re, ir.F64))
            else:
                row = ir.cast(turn * len(outputs) + number, ir.I64)
                results[row * k.size + k.index] = factor * ir.cast(value.re, ir.F64)
    for number, total in enumerate(totals):
        results[number * k.size + k.index] = factor * total.get()
