"""Faster variants of the hot kernels, as far as they are common to CPUs."""
