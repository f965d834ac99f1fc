"""MadGraph's own UFO folders, which these tests look for in $PARTONIC_MADGRAPH_MODELS."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from partonic import MatrixElement

DATA = Path(__file__).parents[1] / "data"
MODELS = os.environ.get("PARTONIC_MADGRAPH_MODELS")
pytestmark = pytest.mark.skipif(not MODELS, reason="PARTONIC_MADGRAPH_MODELS does not name MadGraph's models")


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("mssm_gg_t1t1x", "{0}/MSSM_SLHA2"),
        ("hgg_gg_hg", "sm + {0}/hgg_plugin"),
        ("hgg_gg_hg", "{0}/sm + {0}/hgg_plugin"),
    ],
)
def test_values_are_madgraphs(name, model, device):
    reference = json.loads((DATA / "madgraph_models" / f"{name}.json").read_text())
    me = MatrixElement(
        reference["process"], model.format(MODELS), DATA / reference["param_card"], "all", device=device
    )
    momenta, alpha_s, expected = (
        np.array([p[key] for p in reference["points"]]) for key in ("momenta", "alpha_s", "me2")
    )
    np.testing.assert_allclose(me(momenta, alpha_s), expected, rtol=1e-10)


@pytest.mark.parametrize(
    ("process", "restriction"),
    [
        ("g g > t t~ h", "default"),
        ("w+ w- > z z h", "default"),
        ("u u~ > b d~ w+ w-", "ckm"),
        ("c c~ > h z", "c_mass"),
        ("mu+ mu- > h a", "lepton_masses"),
        ("u b~ > ta+ vt", "zeromass_ckm"),
    ],
)
def test_the_sm_folder_gives_the_built_in_values(process, restriction):
    ours, theirs = (
        MatrixElement(process, m, restriction=restriction, device="cpu") for m in ("sm", f"{MODELS}/sm")
    )
    momenta = ours.example_momenta(4)
    np.testing.assert_allclose(ours(momenta), theirs(momenta), rtol=1e-10)
