"""Shared libraries with MadGraph7's UMAMI interface: the engine's kernels, and runtime/'s host code."""
