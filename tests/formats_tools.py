"""Made-up events for the tests of the file formats."""

import numpy as np

from partonic.formats.header import Header
from partonic_kernels.model import format_param_card, load_model
from partonic_kernels.sampling.events import EventBatch
from partonic_kernels.sampling.variations import Variation

VARIATIONS = (Variation("muR=2 muF=1", 2.0, 1.0, 0, 247000), Variation("member=1", 1.0, 1.0, 1, 247001))


def made_up_header(variations=VARIATIONS):
    return Header(
        beam_pdg=(2212, -2212),
        beam_energy=(6500.0, 4000.0),
        pdf_id=(247000, 247000),
        cross_sections=((500.25, 0.5), (4.0, 0.125)),
        largest_weight=600.0,
        variations=variations,
        param_card=format_param_card(load_model()),
        job='name = "a < b & ]]> </job> \x01 <event>"',
        amplitudes={"processes": ["p p > t t~", "p p > t t~ h"]},
    )


def made_up_events(size, variations=2, seed=0):
    """Random numbers in every column, with from four to seven particles in an event."""
    random = np.random.default_rng(seed)
    offsets = np.append(0, random.integers(4, 8, size).cumsum()).astype(np.int32)
    total = offsets[-1]
    return EventBatch(
        weight=random.normal(size=size) * 500,
        variations=random.normal(size=(size, variations)),
        process=random.integers(1, 3, size, np.int32),
        scale=random.uniform(10, 900, size),
        renormalisation_scale=random.uniform(10, 900, size),
        alpha_s=random.uniform(0.09, 0.2, size),
        alpha_qed=np.full(size, 1 / 132.507),
        offsets=offsets,
        pdg=random.choice(np.array([21, -6, 11, -1000024], np.int32), total),
        status=random.choice(np.array([-1, 1, 2], np.int8), total),
        mothers=random.integers(0, 5, (total, 2), np.int8),
        colours=random.choice(np.array([0, 501, 512], np.int16), (total, 2)),
        momenta=random.normal(size=(total, 4)) * 10.0 ** random.integers(-6, 5, (total, 4)),
        mass=random.choice([0.0, 173.0], total),
        spin=random.choice(np.array([-1, 0, 1, 9], np.int8), total),
    )
