"""Seeded inputs for a run with no data."""

from __future__ import annotations

import numpy as np

from ...graph import Array, Tensor
from .samples import Recording, Samples

_SEED = 0


def random_samples(tensors: list[Tensor]) -> Samples:
    generator = np.random.default_rng(_SEED)
    inputs = [_random_values(generator, tensor)[None] for tensor in tensors]
    notes = [f"There is no --input, so the model ran on random data (seed {_SEED})."] if tensors else []
    return Samples(inputs, [Recording("random data", 1)], notes=notes)


def _random_values(generator: np.random.Generator, tensor: Tensor) -> Array:
    if tensor.dtype.kind == "f":
        return np.asarray(generator.random(tensor.shape), tensor.dtype)  # 0 to 1 suits pixels, roots and logarithms
    if tensor.dtype.kind == "b" or (tensor.dtype.itemsize > 2 and not tensor.scale):
        return np.asarray(generator.integers(0, 2, tensor.shape), tensor.dtype)  # wide integers are mostly indices
    limits = np.iinfo(tensor.dtype)
    return np.asarray(generator.integers(limits.min, limits.max, tensor.shape, tensor.dtype, endpoint=True))
