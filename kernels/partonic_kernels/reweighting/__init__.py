"""Weights of existing events under other parameters."""
