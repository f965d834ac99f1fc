"""Shared libraries with MadGraph7's UMAMI interface: the engine's kernels, with the C host code of runtime/."""
