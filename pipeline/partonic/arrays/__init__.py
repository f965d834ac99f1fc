"""The calls that take NumPy, CuPy and Dask arrays.

The work is done where the arrays are, and a Dask array is handled chunk by chunk on its workers.
"""
