"""Kernels, in the typed subset of Python that docs/kernels.md describes. Only the python engine imports them."""
