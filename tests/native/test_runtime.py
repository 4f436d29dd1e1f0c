"""Division, 64-bit arithmetic and floats on CPUs that lack the instructions, against numpy and Python's integers."""

import numpy as np
import pytest

from tests.native.machines import BOARD_CPUS, compiled
from tinyarena.kernels.fixed_point import scale_q31
from tinyarena.kernels.subset import (
    divide_f32,
    divide_truncating,
    f32,
    int32,
    int64,
    leading_zeros,
    sqrt_f32,
    uint32,
    uint64,
    wrap_i32,
    wrap_i64,
    wrap_u32,
    wrap_u64,
)
from tinyarena_host.native.runtime import floats

COUNT = 12000


def float_operations(left, right, results, order, count: int) -> None:
    for at in range(count):
        a, b = left[at], right[at]
        results[5 * at] = f32(a + b)
        results[5 * at + 1] = f32(a - b)
        results[5 * at + 2] = f32(a * b)
        results[5 * at + 3] = divide_f32(a, b)
        results[5 * at + 4] = sqrt_f32(a)
        order[at] = (a < b) | (a <= b) << 1 | (a == b) << 2 | (a != b) << 3 | (a >= b) << 4 | (a > b) << 5


def to_floats(values, results, count: int) -> None:
    for at in range(count):
        results[4 * at] = f32(values[at])
        results[4 * at + 1] = f32(wrap_u64(values[at]))
        results[4 * at + 2] = f32(wrap_i32(values[at]))
        results[4 * at + 3] = f32(wrap_u32(values[at]))


def to_integers(values, results, count: int) -> None:
    for at in range(count):
        size = abs(values[at])
        results[4 * at] = int64(values[at])
        results[4 * at + 1] = wrap_i64(uint64(f32(size + size)))
        results[4 * at + 2] = int32(values[at]) if size < 2.0**31 else 0
        results[4 * at + 3] = uint32(size) if size < 2.0**32 else 0


def integer_operations(left, right, results, count: int) -> None:
    for index in range(count):
        a, b, at = left[index], right[index], 14 * index
        low, other = wrap_i32(a), wrap_i32(b)
        results[at] = wrap_i64(a * b)
        results[at + 1] = wrap_i64(a << (other & 63))
        results[at + 2] = a >> (other & 63)
        results[at + 3] = wrap_i64(wrap_u64(a) >> (other & 63))
        results[at + 4] = leading_zeros(a)
        results[at + 5] = int64(low) * other
        results[at + 6] = wrap_i64(uint64(wrap_u32(a)) * wrap_u32(b))
        if other not in (0, -1):
            results[at + 7] = divide_truncating(a, b)
            results[at + 8] = wrap_i64(wrap_u64(a) // wrap_u64(b))
            results[at + 9] = wrap_i64(wrap_u64(a) % wrap_u64(b))
            results[at + 10] = divide_truncating(low, other)
            results[at + 11] = wrap_u32(a) // wrap_u32(b)
            results[at + 12] = wrap_u32(a) % wrap_u32(b)
        results[at + 13] = scale_q31(low, other)


def awkward_floats(rng, count):
    """Every pair of special values, then exponents that are close or extreme, with short and long significands."""
    special = np.array([0, 1, 2, 0x7FFFFF, 0x800000, 0x3F800000, 0x3F7FFFFF, 0x7F7FFFFF, 0x7F800000, 0x7FC00000])
    pairs = [each.ravel() for each in np.meshgrid(*[np.concatenate([special, special | 1 << 31])] * 2)]
    centre = rng.choice([0, 1, 24, 63, 64, 127, 190, 191, 254], count)
    for pair in pairs:
        spread = rng.choice([1, 3, 30, 255], count)
        exponent = np.clip(centre + rng.integers(-spread, spread + 1), 0, 254)
        fraction = rng.integers(0, 1 << 23, count) & -1 << rng.choice([0, 0, 12, 20], count)
        fraction ^= rng.choice([0, 0x7FFFFF], count)
        bits = rng.integers(0, 2, count) << 31 | exponent << 23 | fraction
        yield np.concatenate([pair, bits])[:count].astype(np.uint32).view(np.float32)


def awkward_integers(rng, count):
    """Of every length, many of them next to a power of two."""
    near = (np.int64(1) << rng.integers(0, 64, count)) + rng.integers(-1, 2, count)
    any_bits = rng.integers(-(2**63), 2**63, count) >> rng.integers(0, 64, count)
    ties = (rng.integers(2**24, 2**25, count) << rng.integers(0, 38, count)) + rng.integers(0, 2, count)
    return np.choose(rng.integers(0, 4, count), [near, -near, any_bits, ties])


def assert_same_floats(results, expected):
    """Bit for bit, but for the payload of a NaN, in which CPUs differ."""
    bits = [np.where(np.isnan(each), np.float32("nan"), each).view(np.uint32) for each in (results, expected)]
    np.testing.assert_array_equal(*bits)


@pytest.mark.parametrize("arch", BOARD_CPUS)
def test_float_arithmetic_is_ieee(arch):
    a, b = awkward_floats(np.random.default_rng(1), COUNT)
    results, order = np.zeros((COUNT, 5), np.float32), np.zeros(COUNT, np.uint8)
    compiled(float_operations, "fffB-", arch)(a, b, results, order, COUNT)
    with np.errstate(all="ignore"):
        assert_same_floats(results, np.stack([a + b, a - b, a * b, a / b, np.sqrt(a)], axis=1))
    relations = np.stack([a < b, a <= b, a == b, a != b, a >= b, a > b], axis=1)
    np.testing.assert_array_equal(order, np.packbits(relations, axis=1, bitorder="little").ravel())


@pytest.mark.parametrize("arch", BOARD_CPUS)
def test_conversions_round_and_truncate(arch):
    rng, count = np.random.default_rng(2), COUNT // 4
    values, results = awkward_integers(rng, count), np.zeros((count, 4), np.float32)
    compiled(to_floats, "qf-", arch)(values, results, count)
    assert_same_floats(results, np.stack([values.astype(code).astype(np.float32) for code in "qQiI"], axis=1))

    reals = (rng.uniform(-0.99, 0.99, count) * 2.0 ** rng.integers(-3, 64, count)).astype(np.float32)
    integers = np.zeros((count, 4), np.int64)
    compiled(to_integers, "fq-", arch)(reals, integers, count)
    expected = [
        [int(x), wrap_i64(int(2 * abs(x))), int(x) * (abs(x) < 2**31), int(abs(x)) * (abs(x) < 2**32)]
        for x in reals.tolist()
    ]
    assert integers.tolist() == expected


@pytest.mark.parametrize("arch", BOARD_CPUS)
def test_integer_arithmetic_matches_python(arch):
    rng, count = np.random.default_rng(3), COUNT // 4
    left, right = awkward_integers(rng, count), awkward_integers(rng, count)
    results, expected = np.zeros(14 * count, np.int64), [0] * (14 * count)
    compiled(integer_operations, "qqq-", arch)(left, right, results, count)
    integer_operations(left.tolist(), right.tolist(), expected, count)
    assert results.tolist() == expected


def soft_operations(left, right, results, count: int) -> None:
    for at in range(count):
        results[5 * at] = floats.add(left[at], right[at])
        results[5 * at + 1] = floats.subtract(left[at], right[at])
        results[5 * at + 2] = floats.multiply(left[at], right[at])
        results[5 * at + 3] = floats.divide(left[at], right[at])
        results[5 * at + 4] = floats.square_root(left[at])


def test_soft_floats_on_a_million_pairs_never_overflow():
    count = 1_000_000
    a, b = awkward_floats(np.random.default_rng(4), count)
    results = np.zeros((count, 5), np.float32)
    compiled(soft_operations, "iii-", "host-checked")(a, b, results, count)
    with np.errstate(all="ignore"):
        assert_same_floats(results, np.stack([a + b, a - b, a * b, a / b, np.sqrt(a)], axis=1))
