"""A product and a sum of floats without an FPU, on their bits. Each is rounded, as by the runtime's own functions."""

from __future__ import annotations

from tinyarena.kernels.subset import bits_to_float, f32, float_to_bits, wrap_i32, wrap_u32

from ...intrinsics import inline, noinline
from ...runtime.floats import product_at_once, product_by_parts
from .pixels import Routine

_TOP = 0x80000000


@noinline
def multiply_add_plainly(total: int, left: int, right: int) -> int:
    return float_to_bits(f32(f32(bits_to_float(left) * bits_to_float(right)) + bits_to_float(total)))


@inline
def _multiply_add(total: int, left: int, right: int, upper_word: Routine) -> int:
    """Mostly a product is normal and smaller than the total, whose exponent then stays. The rest is left to others."""
    first, second = (left >> 23 & 0xFF) - 1, (right >> 23 & 0xFF) - 1
    exponent = first + second - 126  # one less than the product's
    if wrap_u32(first) >= 254 or wrap_u32(second) >= 254 or wrap_u32(exponent) >= 252:
        return multiply_add_plainly(total, left, right)
    sign = left ^ right
    product = upper_word(wrap_u32(left << 8 | -_TOP), wrap_u32(right << 8 | -_TOP))
    if product >= _TOP:
        product = product >> 1 | product & 1
        exponent += 1
    significand = wrap_i32(product + 0x3F + (product >> 7 & 1) >> 7)
    scale = total >> 23 & 0xFF
    places = scale - 1 - exponent
    if wrap_u32(places - 1) < 31 and scale != 0xFF:
        term = significand if sign ^ total >= 0 else -significand
        moved = wrap_i32(total + (term >> places))
        if not (moved ^ total) >> 23:
            return moved + (wrap_u32(term << 32 - places | moved & 1) > _TOP)
    return float_to_bits(f32(bits_to_float(sign & -_TOP | (exponent << 23) + significand) + bits_to_float(total)))


@noinline
def multiply_add_by_parts(total: int, left: int, right: int) -> int:
    return _multiply_add(total, left, right, product_by_parts)


@noinline
def multiply_add_at_once(total: int, left: int, right: int) -> int:
    return _multiply_add(total, left, right, product_at_once)
