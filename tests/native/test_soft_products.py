"""A product and a sum without an FPU are each rounded as numpy rounds them."""

from array import array

import numpy as np
import pytest

from tests.native.machines import compiled
from tinyarena.kernels.subset import Ints
from tinyarena_host.native.variants.products.soft_floats import multiply_add_at_once, multiply_add_by_parts

COUNT = 30_000


def both_ways(totals: Ints, lefts: Ints, rights: Ints, results: Ints, count: int) -> None:
    for at in range(count):
        results[at] = multiply_add_by_parts(totals[at], lefts[at], rights[at])
        results[count + at] = multiply_add_at_once(totals[at], lefts[at], rights[at])


def operands(rng):
    """Short significands make ties, and exponents near each other make carries and cancellations."""
    fractions = rng.integers(1 << 23, size=COUNT) & -1 << rng.choice([0, 0, 8, 11, 12, 20, 23], COUNT)
    fractions = np.where(rng.random(COUNT) < 0.1, (1 << 23) - 1 - fractions % 3, fractions)
    extreme = rng.choice([0, 1, 2, 63, 64, 190, 191, 253, 254, 255], COUNT)
    exponents = np.where(rng.random(COUNT) < 0.2, extreme, 127 + rng.normal(0, 8, COUNT).astype(int))
    return (rng.integers(2, size=COUNT) << 31 | exponents << 23 | fractions).astype(np.uint32).view(np.float32)


@pytest.mark.parametrize("arch", ["host-checked", "armv6m", "armv7m", "rv32imc", "esp32s2"])
@np.errstate(all="ignore")
def test_multiply_add_rounds_twice(arch):
    rng = np.random.default_rng(0)
    totals, lefts, rights = (operands(rng) for _ in range(3))
    totals[::7] = -(lefts * rights)[::7] * np.float32(1 + 2**-22)
    expected = np.tile(totals + lefts * rights, 2)
    words = [array("i", values.tobytes()) for values in (totals, lefts, rights, np.zeros_like(expected))]
    compiled(both_ways, "iiii-", arch)(*words, COUNT)
    results, is_number = np.frombuffer(words[-1], np.float32), ~np.isnan(expected)
    assert np.array_equal(np.isnan(results), ~is_number)
    assert np.array_equal(results.view(np.int32)[is_number], expected.view(np.int32)[is_number])
