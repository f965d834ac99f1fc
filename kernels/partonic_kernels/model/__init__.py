"""Particles, parameters and vertices: the built-in Standard Model, UFO folders and SLHA cards."""

from partonic_kernels.model.loading import load_model
from partonic_kernels.model.model import Model, Particle
from partonic_kernels.model.slha import format_param_card

__all__ = ["Model", "Particle", "format_param_card", "load_model"]
