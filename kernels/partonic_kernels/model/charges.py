"""The additive quantum numbers that a model's vertices conserve, such as charge and each lepton number."""

import random

from partonic_kernels.model.model import Model

MODULUS = 2**61 - 1


def conserved_charge(model: Model) -> dict[int, int]:
    """One number for each PDG code, which sums to zero modulo `MODULUS` over the legs of any tree diagram.

    It is a generic solution of the linear conditions that the vertices impose, so a set of legs that breaks
    any additive conservation law fails the sum as well.
    """
    pivots: dict[int, dict[int, int]] = {}
    conditions = {vertex.particles for vertex in model.vertices}
    conditions |= {(pdg, particle.anti) for pdg, particle in model.particles.items()}
    for legs in sorted(conditions):
        row = {pdg: legs.count(pdg) for pdg in legs}
        while row and (lead := max(row)) in pivots:
            factor, pivot = row[lead], pivots[lead]
            row = {k: v for k in row | pivot if (v := (row.get(k, 0) - factor * pivot.get(k, 0)) % MODULUS)}
        if row:
            inverse = pow(row[lead], -1, MODULUS)
            pivots[lead] = {k: v * inverse % MODULUS for k, v in row.items()}
    generator = random.Random(0)
    charge: dict[int, int] = {}
    for pdg in sorted(model.particles):
        if pdg in pivots:
            charge[pdg] = -sum(v * charge[k] for k, v in pivots[pdg].items() if k != pdg) % MODULUS
        else:
            charge[pdg] = generator.randrange(MODULUS)
    return charge
