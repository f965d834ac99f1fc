"""MadGraph's matrix elements, and helpers for the tests of ours."""

import functools
import json
from pathlib import Path

import numpy as np

import partonic

DATA = Path(__file__).parent / "data"
REFERENCES = sorted(path.stem for path in (DATA / "matrix_elements").glob("*.json"))


@functools.cache
def reference(name):
    data = json.loads((DATA / "matrix_elements" / f"{name}.json").read_text())
    return {
        key: value if key in ("process", "param_card", "channels") else np.array(value)
        for key, value in data.items()
    }


@functools.cache
def element(process, device, **options):
    return partonic.MatrixElement(process, device=device, **options)


def reference_element(name, device, widths="all", **options):
    data = reference(name)
    return element(
        data["process"], device, param_card=DATA / "cards" / data["param_card"], widths=widths, **options
    )


def boosted(momenta, velocity):
    velocity = np.asarray(velocity, float)
    gamma = 1 / np.sqrt(1 - velocity @ velocity)
    along = momenta[..., 1:] @ velocity
    shift = gamma * momenta[..., 0] + gamma**2 / (1 + gamma) * along
    return np.concatenate(
        [gamma * (momenta[..., 0] + along)[..., None], momenta[..., 1:] + shift[..., None] * velocity],
        axis=-1,
    )


def dot(p, q):
    return p[..., 0] * q[..., 0] - (p[..., 1:] * q[..., 1:]).sum(-1)
