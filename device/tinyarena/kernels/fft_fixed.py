"""The stages of the int16 and int32 Fourier transforms. `fft.py` explains the plan.

Every stage divides by its radix. Each product is rounded, and each sum wraps, exactly where TFLM's does.
"""

from .fft import Halves, Stage
from .subset import Ints, int64, wrap_i16, wrap_i32


def _add(bits: int, left: int, right: int) -> int:
    return wrap_i16(left + right) if bits == 16 else wrap_i32(left + right)


def _subtract(bits: int, left: int, right: int) -> int:
    return wrap_i16(left - right) if bits == 16 else wrap_i32(left - right)


def _dot(bits: int, left: int, left_factor: int, right: int, right_factor: int) -> int:
    """The sum of two products with fractions, rounded once."""
    if bits == 16:
        return wrap_i16((left * left_factor + right * right_factor + 0x4000) >> 15)
    return wrap_i32((int64(left) * left_factor + int64(right) * right_factor + 0x40000000) >> 31)


def _scale(bits: int, value: int, fraction: int) -> int:
    return _dot(bits, value, fraction, 0, 0)


def _divide(bits: int, value: int, divisor: int) -> int:
    return _scale(bits, value, (0x7FFF if bits == 16 else 0x7FFFFFFF) // divisor)


def _rotate(bits: int, real: int, imag: int, twiddles: Ints, turn: int) -> tuple[int, int]:
    cos = twiddles[turn]
    sin = twiddles[turn + 1]
    return _dot(bits, real, cos, imag, -sin), _dot(bits, real, sin, imag, cos)


def _divided(step: Stage, at: int, radix: int) -> tuple[int, int]:
    return _divide(step.bits, step.points[at], radix), _divide(step.bits, step.points[at + 1], radix)


def _leg(step: Stage, at: int, radix: int, turn: int) -> tuple[int, int]:
    real, imag = _divided(step, at, radix)
    real, imag = _rotate(step.bits, real, imag, step.twiddles, turn)
    return real, imag


def _sum_and_difference(bits: int, a_re: int, a_im: int, b_re: int, b_im: int) -> tuple[int, int, int, int]:
    return _add(bits, a_re, b_re), _add(bits, a_im, b_im), _subtract(bits, a_re, b_re), _subtract(bits, a_im, b_im)


def _store_pair(step: Stage, plus: int, minus: int, a_re: int, a_im: int, b_re: int, b_im: int) -> None:
    """Store a + b at `plus`, and a - b at `minus`."""
    points = step.points
    points[plus] = _add(step.bits, a_re, b_re)
    points[plus + 1] = _add(step.bits, a_im, b_im)
    points[minus] = _subtract(step.bits, a_re, b_re)
    points[minus + 1] = _subtract(step.bits, a_im, b_im)


def merge_two(step: Stage) -> None:
    gap = 2 * step.span
    for group in range(step.row_start, step.row_end):
        for butterfly in range(step.channel_start, step.channel_end):
            at = 2 * gap * group + 2 * butterfly
            a_re, a_im = _divided(step, at, 2)
            b_re, b_im = _leg(step, at + gap, 2, 2 * butterfly)
            _store_pair(step, at, at + gap, a_re, a_im, b_re, b_im)


def merge_three(step: Stage) -> None:
    bits = step.bits
    gap = 2 * step.span
    sin = step.twiddles[gap + 1]  # of a third of a turn
    for group in range(step.row_start, step.row_end):
        for butterfly in range(step.channel_start, step.channel_end):
            at = 3 * gap * group + 2 * butterfly
            turn = 2 * butterfly
            a_re, a_im = _divided(step, at, 3)
            b_re, b_im = _leg(step, at + gap, 3, turn)
            c_re, c_im = _leg(step, at + 2 * gap, 3, 2 * turn)
            sum_re, sum_im, odd_re, odd_im = _sum_and_difference(bits, b_re, b_im, c_re, c_im)
            step.points[at] = _add(bits, a_re, sum_re)
            step.points[at + 1] = _add(bits, a_im, sum_im)
            even_re = _subtract(bits, a_re, sum_re >> 1)
            even_im = _subtract(bits, a_im, sum_im >> 1)
            side_re = -_scale(bits, odd_im, sin)
            _store_pair(step, at + gap, at + 2 * gap, even_re, even_im, side_re, _scale(bits, odd_re, sin))


def merge_four(step: Stage) -> None:
    bits = step.bits
    gap = 2 * step.span
    behind = 3 * gap if step.inverse else gap  # the leg to which a quarter turn backwards is added
    for group in range(step.row_start, step.row_end):
        for butterfly in range(step.channel_start, step.channel_end):
            at = 4 * gap * group + 2 * butterfly
            turn = 2 * butterfly
            a_re, a_im = _divided(step, at, 4)
            c_re, c_im = _leg(step, at + 2 * gap, 4, 2 * turn)
            a_re, a_im, c_re, c_im = _sum_and_difference(bits, a_re, a_im, c_re, c_im)
            b_re, b_im = _leg(step, at + gap, 4, turn)
            d_re, d_im = _leg(step, at + 3 * gap, 4, 3 * turn)
            _store_pair(step, at, at + 2 * gap, a_re, a_im, _add(bits, b_re, d_re), _add(bits, b_im, d_im))
            side_re = _subtract(bits, b_im, d_im)
            _store_pair(step, at + behind, at + 4 * gap - behind, c_re, c_im, side_re, _subtract(bits, d_re, b_re))


def _mix(bits: int, base: int, left: int, left_factor: int, right: int, right_factor: int) -> int:
    """Unlike `_dot`, this rounds each product."""
    return _add(bits, _add(bits, base, _scale(bits, left, left_factor)), _scale(bits, right, right_factor))


def merge_five(step: Stage) -> None:
    bits = step.bits
    gap = 2 * step.span
    cos1, sin1 = step.twiddles[gap], step.twiddles[gap + 1]  # of a fifth of a turn
    cos2, sin2 = step.twiddles[2 * gap], step.twiddles[2 * gap + 1]
    for group in range(step.row_start, step.row_end):
        for butterfly in range(step.channel_start, step.channel_end):
            at = 5 * gap * group + 2 * butterfly
            turn = 2 * butterfly
            a_re, a_im = _divided(step, at, 5)
            b_re, b_im = _leg(step, at + gap, 5, turn)
            c_re, c_im = _leg(step, at + 2 * gap, 5, 2 * turn)
            d_re, d_im = _leg(step, at + 3 * gap, 5, 3 * turn)
            e_re, e_im = _leg(step, at + 4 * gap, 5, 4 * turn)
            b_re, b_im, e_re, e_im = _sum_and_difference(bits, b_re, b_im, e_re, e_im)
            c_re, c_im, d_re, d_im = _sum_and_difference(bits, c_re, c_im, d_re, d_im)
            step.points[at] = _add(bits, a_re, _add(bits, b_re, c_re))
            step.points[at + 1] = _add(bits, a_im, _add(bits, b_im, c_im))

            even_re = _mix(bits, a_re, b_re, cos1, c_re, cos2)
            even_im = _mix(bits, a_im, b_im, cos1, c_im, cos2)
            side_re = _mix(bits, 0, e_im, sin1, d_im, sin2)
            side_im = _subtract(bits, 0, _mix(bits, 0, e_re, sin1, d_re, sin2))
            _store_pair(step, at + 4 * gap, at + gap, even_re, even_im, side_re, side_im)

            even_re = _mix(bits, a_re, b_re, cos2, c_re, cos1)
            even_im = _mix(bits, a_im, b_im, cos2, c_im, cos1)
            side_re = _subtract(bits, _scale(bits, d_im, sin1), _scale(bits, e_im, sin2))
            side_im = _subtract(bits, _scale(bits, e_re, sin2), _scale(bits, d_re, sin1))
            _store_pair(step, at + 2 * gap, at + 3 * gap, even_re, even_im, side_re, side_im)


def _even_and_odd(step: Halves, first: int, point: int) -> tuple[int, int, int, int]:
    """The halved sum of a point and its mirror's conjugate, and their halved difference, rotated."""
    bits = step.bits
    low = first + 2 * point
    high = first + 2 * (step.count - point)
    low_re, low_im = _divide(bits, step.source[low], 2), _divide(bits, step.source[low + 1], 2)
    high_re = _divide(bits, step.source[high], 2)
    high_im = _divide(bits, _subtract(bits, 0, step.source[high + 1]), 2)
    even_re, even_im, odd_re, odd_im = _sum_and_difference(bits, low_re, low_im, high_re, high_im)
    odd_re, odd_im = _rotate(bits, odd_re, odd_im, step.twiddles, 2 * point)
    return even_re, even_im, odd_re, odd_im


def separate(step: Halves) -> None:
    """From `count` complex points to the `count + 1` of the real signal's spectrum."""
    bits = step.bits
    target = step.target
    for row in range(step.row_start, step.row_end):
        first = 2 * step.count * row
        for point in range(step.channel_start, step.channel_end):
            low = first + 2 * (row + point)
            high = first + 2 * (row + step.count - point)
            if point == 0:
                even, odd = _divide(bits, step.source[first], 2), _divide(bits, step.source[first + 1], 2)
                target[low] = _add(bits, even, odd)
                target[high] = _subtract(bits, even, odd)
                target[low + 1] = 0
                target[high + 1] = 0
                continue
            even_re, even_im, odd_re, odd_im = _even_and_odd(step, first, point)
            # These sums have 32 bits in either width, and half of two int16 values fits.
            target[low] = wrap_i32(even_re + odd_re) >> 1
            target[low + 1] = wrap_i32(even_im + odd_im) >> 1
            target[high] = wrap_i32(even_re - odd_re) >> 1
            target[high + 1] = wrap_i32(odd_im - even_im) >> 1


def join(step: Halves) -> None:
    """The inverse of `separate`."""
    bits = step.bits
    target = step.target
    for row in range(step.row_start, step.row_end):
        first = 2 * (step.count + 1) * row
        for point in range(step.channel_start, step.channel_end):
            low = 2 * (step.count * row + point)
            if point == 0:
                mean, highest = step.source[first], step.source[first + 2 * step.count]
                target[low] = _divide(bits, _add(bits, mean, highest), 2)
                target[low + 1] = _divide(bits, _subtract(bits, mean, highest), 2)
                continue
            high = 2 * (step.count * row + step.count - point)
            even_re, even_im, odd_re, odd_im = _even_and_odd(step, first, point)
            target[low] = _add(bits, even_re, odd_re)
            target[low + 1] = _add(bits, even_im, odd_im)
            target[high] = _subtract(bits, even_re, odd_re)
            target[high + 1] = _subtract(bits, odd_im, even_im)
