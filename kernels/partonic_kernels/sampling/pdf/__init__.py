"""Parton densities and alpha_s from LHAPDF6 sets (arXiv:1412.7420)."""
