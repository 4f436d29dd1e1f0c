"""The float32 functions against double precision, over the whole range of the type."""

import math

import numpy as np
import pytest

from tinyarena.kernels import float_binary, float_math, float_special

RANDOM = np.random.default_rng(60)
SIZES = np.exp(RANDOM.uniform(-103, 88.7, 1500))
EDGES = [0.0, np.inf, -np.inf, np.nan, 0.5, -0.5, 0.49999997, 88.72, 88.73, -87.4, -103.9, np.pi, np.pi / 2, 3.4e38]
VALUES = np.concatenate([RANDOM.normal(size=1500), RANDOM.normal(0, 30, 1500), SIZES, -SIZES, EDGES]).astype(np.float32)


def assert_within_units(results, exact, units):
    wanted = exact.astype(np.float32)
    results, finite = np.array(results, np.float32), np.isfinite(wanted)
    np.testing.assert_array_equal(results[~finite], wanted[~finite])
    assert (np.abs(results - wanted)[finite] <= units * np.spacing(np.abs(wanted[finite]))).all()


@pytest.mark.parametrize(
    ("function", "exact", "units"),
    [
        (float_math.exp_f32, np.exp, 1),
        (float_math.expm1_f32, np.expm1, 4),
        (float_math.log_f32, np.log, 3),
        (float_math.tanh_f32, np.tanh, 4),
        (float_math.logistic_f32, lambda x: 1 / (1 + np.exp(-x)), 3),
        (float_math.floor_f32, np.floor, 0),
        (float_math.round_f32, lambda x: np.trunc(x + np.copysign(0.5, x)), 0),
    ],
)
def test_functions_of_one_value(function, exact, units):
    with np.errstate(all="ignore"):
        assert_within_units([function(value) for value in VALUES.tolist()], exact(VALUES.astype(np.float64)), units)


@pytest.mark.parametrize(("quarters", "exact"), [(0, np.sin), (1, np.cos)])
def test_sines_of_angles_of_any_size(quarters, exact):
    angles = np.abs(VALUES).astype(np.float64)
    with np.errstate(all="ignore"):
        wanted = exact(angles)
    np.testing.assert_allclose([float_special._sine(angle, quarters) for angle in angles.tolist()], wanted, 3e-7, 1e-11)


def test_the_normal_distribution():
    for value in np.linspace(-12, 12, 999, dtype=np.float32).tolist():
        assert float_special._normal_distribution(value) == pytest.approx(math.erfc(-value / 2**0.5) / 2, abs=3e-7)


def test_floor_division_is_exact():
    """A quotient that rounds up to a whole number in float32 must not count as that number."""
    divisors = RANDOM.normal(size=3000).astype(np.float32)
    dividends = divisors * RANDOM.integers(-3000, 3000, 3000).astype(np.float32)
    results = list(map(float_binary._floor_divide, dividends.tolist(), divisors.tolist()))
    np.testing.assert_array_equal(results, np.floor(dividends.astype(np.float64) / divisors))


def test_powers():
    bases, exponents = (
        np.abs(RANDOM.normal(0, 5, 2000)).astype(np.float32),
        RANDOM.normal(0, 4, 2000).astype(np.float32),
    )
    results = list(map(float_binary._power, bases.tolist(), exponents.tolist()))
    np.testing.assert_allclose(results, bases.astype(np.float64) ** exponents, rtol=2e-5)
