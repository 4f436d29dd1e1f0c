"""A product and a sum of floats without an FPU, on their bits. Each is rounded, as by the runtime's own functions."""

from __future__ import annotations

from tinyarena.kernels.subset import bits_to_float, f32, float_to_bits, uint32, uint64, wrap_i32, wrap_u32

from ...intrinsics import inline, noinline

_TOP = 0x80000000


@inline
def _by_parts(left: int, right: int) -> uint32:
    """The upper 32 bits of the significands' product. The lowest also records that anything was lost."""
    first, second = wrap_u32(left << 8 | -_TOP) >> 16, wrap_u32(right << 8 | -_TOP) >> 16
    left &= 0xFF
    right &= 0xFF
    lowest = uint32(left * right)
    middle = first * uint32(right) + second * uint32(left) + (lowest >> 8)
    return first * second + (middle >> 8) | ((middle | lowest) & 0xFF != 0)


@inline
def _at_once(left: int, right: int) -> uint32:
    product = uint64(wrap_u32(left << 8 | -_TOP)) * wrap_u32(right << 8 | -_TOP)
    return uint32(product >> 32) | (wrap_u32(product) != 0)


@inline
def _multiply_add(total: int, left: int, right: int, narrow_cpu: int) -> int:
    """Mostly a product is normal and smaller than the total, whose exponent then stays. The rest is left to others."""
    first, second = (left >> 23 & 0xFF) - 1, (right >> 23 & 0xFF) - 1
    exponent = first + second - 126  # one less than the product's
    if wrap_u32(first) >= 254 or wrap_u32(second) >= 254 or wrap_u32(exponent) >= 252:
        return float_to_bits(f32(f32(bits_to_float(left) * bits_to_float(right)) + bits_to_float(total)))
    sign = left ^ right
    product = _by_parts(left, right) if narrow_cpu else _at_once(left, right)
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
    return _multiply_add(total, left, right, 1)


@noinline
def multiply_add_at_once(total: int, left: int, right: int) -> int:
    return _multiply_add(total, left, right, 0)
