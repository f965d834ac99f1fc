"""MadGraph's run card: lines of `value = name ! comment`, and the values of the settings that it omits."""

import ast
import re
from typing import Any

from partonic_kernels.errors import InputError, unknown
from partonic_kernels.model.slha import fortran_number

KINDS, PAIRS = "jbal", ("jj", "bb", "ll", "aa", "bj", "aj", "jl", "ab", "bl", "al")
_MINIMA = [
    *(f"{quantity}{kind}" for quantity in ("pt", "e", "xpt") for kind in KINDS),
    *(f"eta{kind}min" for kind in KINDS),
    *(f"dr{pair}" for pair in PAIRS),
    *(f"mm{kind}{kind}" for kind in KINDS),
    *(f"pt{kind}{rank}min" for kind in "jl" for rank in "1234"),
    *(f"{name}min" for name in ("htj", "iht", "ht2", "ht3", "ht4", "ptll", "xeta")),
    *("misset", "mmnl", "ptheavy", "dsqrt_shat", "deltaeta", "ptgmin"),
]
_MAXIMA = [
    *(f"{quantity}{kind}max" for quantity in ("pt", "e") for kind in KINDS),
    *(f"dr{pair}max" for pair in PAIRS),
    *(f"mm{kind}{kind}max" for kind in KINDS),
    *(f"pt{kind}{rank}max" for kind in "jl" for rank in "1234"),
    *(f"{name}max" for name in ("htj", "iht", "ht2", "ht3", "ht4", "ptll", "misset", "mmnl")),
    "etab",
]

LACKING: dict[str, tuple[Any, str]] = {
    "ickkw": (0, "jet matching"),
    "xqcut": (0.0, "jet matching"),
    "ktdurham": (-1.0, "jet merging"),
    "ptlund": (-1.0, "jet merging"),
    "bias_module": ("none", "biased generation"),
    "custom_fcts": ("", "Fortran hooks"),
    "boost_event": ("false", "boosted events"),
    "time_of_flight": (-1.0, "lifetimes in events"),
    "xmtcentral": (0.0, "a central transverse mass"),
    "fixed_couplings": (True, "running couplings other than alpha_s"),
    **{f"nb_proton{beam}": (1, "ion beams") for beam in "12"},
    **{f"nb_neutron{beam}": (0, "ion beams") for beam in "12"},
    **{f"mass_ion{beam}": (-1.0, "ion beams") for beam in "12"},
}
"""Features that Partonic does not have, with the value that turns each off."""

_DEFAULTS: dict[str, Any] = {
    **dict.fromkeys(_MINIMA, 0.0),
    **dict.fromkeys(_MAXIMA, -1.0),
    **{"ptj": 20.0, "pta": 10.0, "ptl": 10.0, "etaj": 5.0, "etaa": 2.5, "etal": 2.5},
    **{f"dr{pair}": 0.4 for pair in ("jj", "ll", "aa", "aj", "jl", "al")},
    **{f"{quantity}_{end}_pdg": {} for quantity in ("pt", "e", "eta") for end in ("min", "max")},
    **{"mxx_min_pdg": {}, "mxx_only_part_antipart": {}},
    **{"cut_decays": False, "bwcutoff": 15.0, "maxjetflavor": 4, "cutuse": 0},
    **{"run_tag": "", "nevents": 10_000, "iseed": 0, "event_norm": "average", "me_frame": "1,2"},
    **{"lpp1": 1, "lpp2": 1, "ebeam1": 6500.0, "ebeam2": 6500.0, "polbeam1": 0.0, "polbeam2": 0.0},
    **{"pdlabel": "nn23lo1", "pdlabel1": "", "pdlabel2": "", "lhaid": 230000},
    **dict.fromkeys(("fixed_ren_scale", "fixed_fac_scale", "fixed_fac_scale1", "fixed_fac_scale2"), False),
    **dict.fromkeys(("scale", "dsqrt_q2fact1", "dsqrt_q2fact2"), 91.188),
    **{
        "dynamical_scale_choice": -1,
        "scalefact": 1.0,
        "chcluster": False,
        "sde_strategy": 1,
        "use_syst": True,
        "systematics_program": "systematics",
    },
    **{name: value for name, (value, _) in LACKING.items()},
}

# How MadGraph integrates, compiles or varies, and the details of features that are in LACKING.
_WITHOUT_EFFECT = """
    aloha_flag alpsfact asrwgtflavor auto_ptj_mjj bias_parameters bypass_check clusinfo d
    dparameter epsgamma etaonium fixed_extra_scale global_flag gridpack gridrun gseed hard_survey
    hel_filtering hel_recycling hel_splitamp hel_zeroamp highestmult ievo_eva isoem issgridfile job_strategy
    keep_log ktscheme lhe_version matrix_flag mc_grouped_subproc mue_over_ref mue_ref_fixed nhel pdfwgt
    pdgs_for_merging_cut ptonium python_seed r0gamma refine_evt_by_job second_refine_treshold
    small_width_treatment survey_nchannel_per_job survey_splitting sys_alpsfact sys_matchscale sys_pdf
    sys_scalecorrelation sys_scalefact systematics_arguments tmin_for_channel xn emin4pdg emax4pdg
""".split()  # noqa: SIM905
_TRUTH = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}


class RunCard:
    """Settings by name in lower case. One that the card omits has MadGraph's default."""

    def __init__(self, text: str, source: str) -> None:
        self.given: dict[str, Any] = {}
        for number, line in enumerate(text.split("\n"), 1):
            if not (content := re.split("[#!]", line, maxsplit=1)[0].strip()):
                continue
            value, sign, name = (part.strip() for part in content.rpartition("="))
            try:
                if not sign:
                    raise InputError(f"expected 'value = name', not {content[:60]!r}")
                earlier = self.given.get(name.lower())
                self.set(name, value)
                if earlier not in (None, self.given.get(name.lower())):
                    raise InputError(f"{name} is given twice, with different values")
            except InputError as error:
                raise InputError(f"{source}, line {number}: {error}") from None
        if not self.given:
            raise InputError(f"{source} holds no setting")

    def __contains__(self, name: str) -> bool:
        return name.lower() in _DEFAULTS or name.lower() in _WITHOUT_EFFECT

    def __getitem__(self, name: str) -> Any:
        return self.given.get(name, _DEFAULTS[name])

    def set(self, name: str, text: str) -> None:
        if name not in self:
            raise unknown("setting", name[:60].lower(), [*_DEFAULTS, *_WITHOUT_EFFECT])
        if (name := name.lower()) in _DEFAULTS:
            kind = type(_DEFAULTS[name])
            if (value := _value(text, kind, name)) is None:
                expected = {
                    bool: "True or False",
                    int: "a whole number",
                    float: "a number",
                    dict: "like {6: 100}",
                }
                raise InputError(f"{name} must be {expected[kind]}, not {text[:40]!r}")
            self.given[name] = value


def _value(text: str, kind: type, name: str) -> Any:
    if kind is str:
        bare = text.strip("'\"[] ")
        return bare if name == "run_tag" else bare.lower().replace(" ", "")
    if kind is bool:
        return _TRUTH.get(text.lower().strip("."))
    if kind is dict:
        try:
            table = ast.literal_eval(text if text.startswith("{") else f"{{{text}}}")
            return {key if key == "default" else abs(int(key)): float(value) for key, value in table.items()}
        except (
            ValueError,
            SyntaxError,
            TypeError,
            AttributeError,
            OverflowError,
            RecursionError,
            MemoryError,
        ):
            return None
    factor = {"k": 1e3, "M": 1e6}.get(text[-1:]) if kind is int else None
    if (number := fortran_number(text[:-1] if factor else text)) is None:
        return None
    number *= factor or 1
    return number if kind is float else int(number) if number.is_integer() else None
