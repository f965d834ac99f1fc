"""A small UFO model: QCD with one quark, a scalar, a Majorana fermion, and some things that are refused."""

import vertices  # noqa: F401
from object_library import registry

all_particles = registry["Particle"]
all_parameters = registry["Parameter"]
all_vertices = registry["Vertex"]
all_orders = registry["CouplingOrder"]
all_functions = registry["Function"]
gauge = [0, 1]
