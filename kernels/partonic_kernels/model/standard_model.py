"""The Standard Model at tree level in unitary gauge, with the names and input scheme of MadGraph's `sm`.

The covariant derivative is D = d - i g_s T.G - i e Q A - ..., as in UFO models. The electroweak inputs are
1/alpha, the Fermi constant and the Z mass. Quarks mix by Wolfenstein's parametrisation to third order.
"""

import functools
from collections.abc import Iterator
from fractions import Fraction

from partonic_kernels.model.definition import CouplingFormula, Definition, Interaction, Species, Term
from partonic_kernels.model.model import Input

_INPUTS = {
    "sminputs": {1: ("aEWM1", 132.507), 2: ("Gf", 1.16639e-5), 3: ("aS", 0.118)},
    "wolfenstein": {1: ("lamWS", 0.2253), 2: ("AWS", 0.808), 3: ("rhoWS", 0.132), 4: ("etaWS", 0.341)},
    "mass": {
        4: ("MC", 1.55),
        5: ("MB", 4.7),
        6: ("MT", 173.0),
        11: ("Me", 5.11e-4),
        13: ("MM", 0.10566),
        15: ("MTA", 1.777),
        23: ("MZ", 91.188),
        25: ("MH", 125.0),
    },
    "yukawa": {
        4: ("ymc", 1.55),
        5: ("ymb", 4.7),
        6: ("ymt", 173.0),
        11: ("yme", 5.11e-4),
        13: ("ymm", 0.10566),
        15: ("ymtau", 1.777),
    },
    "decay": {
        6: ("WT", 1.4915),
        15: ("WTau", 2.27e-12),
        23: ("WZ", 2.441404),
        24: ("WW", 2.0476),
        25: ("WH", 6.382339e-3),
    },
}

_CKM, _CHARM, _BOTTOM = "lamWS AWS rhoWS etaWS ", "MC ymc ", "MB ymb "
_LIGHT_LEPTONS, _TAU = "Me yme MM ymm WTau ", "MTA ymtau "
_ZEROS = {
    "default": _CKM + _CHARM + _LIGHT_LEPTONS,
    "c_mass": _CKM + _LIGHT_LEPTONS,
    "ckm": _CHARM + _LIGHT_LEPTONS,
    "lepton_masses": _CKM + _CHARM,
    "no_b_mass": _CKM + _CHARM + _LIGHT_LEPTONS + _BOTTOM,
    "no_tau_mass": _CKM + _CHARM + _LIGHT_LEPTONS + _TAU,
    "no_masses": _CKM + _CHARM + _LIGHT_LEPTONS + _BOTTOM + _TAU,
    "zeromass_ckm": _CHARM + _LIGHT_LEPTONS + _BOTTOM + _TAU,
    "no_widths": _CKM + _CHARM + _LIGHT_LEPTONS + "WT WZ WW WH",
}

_DERIVED = {
    "G": "2*cmath.sqrt(aS*cmath.pi)",
    "aEW": "1/aEWM1",
    "MW": "cmath.sqrt(MZ**2/2 + cmath.sqrt(MZ**4/4 - aEW*cmath.pi*MZ**2/(Gf*cmath.sqrt(2))))",
    "ee": "2*cmath.sqrt(aEW*cmath.pi)",
    "sw2": "1 - MW**2/MZ**2",
    "sw": "cmath.sqrt(sw2)",
    "cw": "cmath.sqrt(1 - sw2)",
    "gw": "ee/sw",
    "vev": "2*MW/gw",
    "lam": "MH**2/(2*vev**2)",
    "CKM1x1": "1 - lamWS**2/2",
    "CKM1x2": "lamWS",
    "CKM1x3": "AWS*lamWS**3*(rhoWS - 1j*etaWS)",
    "CKM2x1": "-lamWS",
    "CKM2x2": "1 - lamWS**2/2",
    "CKM2x3": "AWS*lamWS**2",
    "CKM3x1": "AWS*lamWS**3*(1 - rhoWS - 1j*etaWS)",
    "CKM3x2": "-AWS*lamWS**2",
    "CKM3x3": "1",
}

GLUON, PHOTON, Z, W, HIGGS = 21, 22, 23, 24, 25


def with_antiparticles(names: dict[int, str]) -> dict[int, str]:
    other = {"+": "-", "-": "+"}
    return names | {-pdg: name[:-1] + other.get(name[-1], name[-1] + "~") for pdg, name in names.items()}


NAMES = {GLUON: "g", PHOTON: "a", Z: "z", HIGGS: "h"} | with_antiparticles(
    dict(enumerate(["d", "u", "s", "c", "b", "t"], 1))
    | dict(enumerate(["e-", "ve", "mu-", "vm", "ta-", "vt"], 11))
    | {W: "w+"}
)

# Kind of fermion: its PDG codes by generation, charge, weak isospin and colour.
_FERMIONS = {
    "down": ((1, 3, 5), Fraction(-1, 3), -0.5, 3),
    "up": ((2, 4, 6), Fraction(2, 3), 0.5, 3),
    "lepton": ((11, 13, 15), Fraction(-1), -0.5, 1),
    "neutrino": ((12, 14, 16), Fraction(0), 0.5, 1),
}

_VECTOR = "Gamma(3,2,1)"
_LEFT = "Gamma(3,2,-1)*ProjM(-1,1)"
_RIGHT = "Gamma(3,2,-1)*ProjP(-1,1)"
_THREE = "Metric(1,2)*(P(3,1) - P(3,2)) + Metric(2,3)*(P(1,2) - P(1,3)) + Metric(1,3)*(P(2,3) - P(2,1))"
_S, _T, _U = "Metric(1,2)*Metric(3,4)", "Metric(1,3)*Metric(2,4)", "Metric(1,4)*Metric(2,3)"
_FOUR = f"{_U} + {_T} - 2*{_S}"

# A Feynman rule: particles, then for each term its colour, Lorentz structure, and coupling over i.
_Rule = tuple[tuple[int, ...], list[tuple[str, str, str]]]
_BOSON_RULES: list[_Rule] = [
    ((GLUON,) * 3, [("f(1,2,3)", _THREE, "1j*G")]),
    (
        (GLUON,) * 4,
        [
            ("f(-1,1,2)*f(3,4,-1)", f"{_U} - {_T}", "G**2"),
            ("f(-1,1,3)*f(2,4,-1)", f"{_U} - {_S}", "G**2"),
            ("f(-1,1,4)*f(2,3,-1)", f"{_T} - {_S}", "G**2"),
        ],
    ),
    ((-W, W, PHOTON), [("1", _THREE, "ee")]),
    ((-W, W, Z), [("1", _THREE, "gw*cw")]),
    ((-W, W, PHOTON, PHOTON), [("1", _FOUR, "ee**2")]),
    ((-W, W, PHOTON, Z), [("1", _FOUR, "ee*gw*cw")]),
    ((-W, W, Z, Z), [("1", _FOUR, "(gw*cw)**2")]),
    ((-W, -W, W, W), [("1", _FOUR, "-gw**2")]),
    ((-W, W, HIGGS), [("1", "Metric(1,2)", "gw**2*vev/2")]),
    ((Z, Z, HIGGS), [("1", "Metric(1,2)", "(gw/cw)**2*vev/2")]),
    ((-W, W, HIGGS, HIGGS), [("1", "Metric(1,2)", "gw**2/2")]),
    ((Z, Z, HIGGS, HIGGS), [("1", "Metric(1,2)", "(gw/cw)**2/2")]),
    ((HIGGS,) * 3, [("1", "1", "-6*lam*vev")]),
    ((HIGGS,) * 4, [("1", "1", "-6*lam")]),
]


def _fermion_rules() -> Iterator[_Rule]:
    for codes, charge, isospin, colour in _FERMIONS.values():
        delta = "Identity(1,2)" if colour == 3 else "1"
        for f in codes:
            if colour == 3:
                yield (-f, f, GLUON), [("T(3,2,1)", _VECTOR, "G")]
            neutral = [(delta, _LEFT, f"gw/cw*({isospin} - ({charge})*sw2)")]
            if charge:
                yield (-f, f, PHOTON), [(delta, _VECTOR, f"ee*({charge})")]
                neutral.append((delta, _RIGHT, f"-gw/cw*({charge})*sw2"))
            yield (-f, f, Z), neutral
            if f in _INPUTS["yukawa"]:
                yield (-f, f, HIGGS), [(delta, "Identity(2,1)", f"-{_INPUTS['yukawa'][f][0]}/vev")]
    charged = "gw/cmath.sqrt(2)"
    for i, up in enumerate(_FERMIONS["up"][0], 1):
        for j, down in enumerate(_FERMIONS["down"][0], 1):
            yield (-down, up, -W), [("Identity(1,2)", _LEFT, f"{charged}*CKM{i}x{j}")]
            yield (-up, down, W), [("Identity(1,2)", _LEFT, f"{charged}*complexconjugate(CKM{i}x{j})")]
    for lepton in _FERMIONS["lepton"][0]:
        yield (-lepton, lepton + 1, -W), [("1", _LEFT, charged)]
        yield (-lepton - 1, lepton, W), [("1", _LEFT, charged)]


def _species() -> Iterator[Species]:
    numbers = {
        f: (2, colour, float(charge)) for codes, charge, _, colour in _FERMIONS.values() for f in codes
    }
    numbers |= {GLUON: (3, 8, 0), PHOTON: (3, 1, 0), Z: (3, 1, 0), W: (3, 1, 1), HIGGS: (1, 1, 0)}
    for pdg, (spin, colour, charge) in sorted(numbers.items()):
        mass = "MW" if pdg == W else _INPUTS["mass"].get(pdg, ("0",))[0]
        width = _INPUTS["decay"].get(pdg, ("0",))[0]
        anti = -pdg if -pdg in NAMES else pdg
        yield Species(NAMES[pdg], pdg, anti, spin, colour, charge, mass, width)
        if anti != pdg:
            yield Species(NAMES[anti], anti, pdg, spin, -3 if colour == 3 else 1, 0 - charge, mass, width)


@functools.cache
def standard_model() -> Definition:
    interactions = []
    couplings: dict[str, CouplingFormula] = {}
    for particles, terms in (*_BOSON_RULES, *_fermion_rules()):
        order = ("QCD" if GLUON in particles else "QED", len(particles) - 2)
        named = tuple(Term(colour, lorentz, f"1j*({formula})") for colour, lorentz, formula in terms)
        couplings |= {term.coupling: CouplingFormula(term.coupling, (order,)) for term in named}
        interactions.append(Interaction(particles, named))
    return Definition(
        name="sm",
        inputs=tuple(
            Input(name, block, (code,), value)
            for block, entries in _INPUTS.items()
            for code, (name, value) in entries.items()
        ),
        derived=_DERIVED,
        species=tuple(_species()),
        interactions=tuple(interactions),
        couplings=couplings,
        hierarchy={"QCD": 1, "QED": 2},
        restrictions={name: dict.fromkeys(zeros.split(), 0.0) for name, zeros in _ZEROS.items()},
    )
