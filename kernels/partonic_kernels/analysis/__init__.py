"""Observables, cuts and histograms."""
