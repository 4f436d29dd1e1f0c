"""The stages of the float Fourier transform. `fft.py` explains the plan. Sums are taken in TFLM's order."""

from .fft import Halves, Stage
from .subset import Floats, Step, divide_f32, f32, float32


class Divide(Step):
    values: Floats
    divisor: float32


def _mix(base: float32, left: float32, left_factor: float32, right: float32, right_factor: float32) -> float32:
    return f32(f32(base + f32(left * left_factor)) + f32(right * right_factor))


def _dot(left: float32, left_factor: float32, right: float32, right_factor: float32) -> float32:
    return f32(f32(left * left_factor) + f32(right * right_factor))


def _rotate(real: float32, imag: float32, twiddles: Floats, turn: int) -> tuple[float32, float32]:
    cos = twiddles[turn]
    sin = twiddles[turn + 1]
    return _dot(real, cos, imag, -sin), _dot(real, sin, imag, cos)


def _leg(step: Stage, at: int, turn: int) -> tuple[float32, float32]:
    real, imag = _rotate(step.points[at], step.points[at + 1], step.twiddles, turn)
    return real, imag


def _opposite_legs(step: Stage, at: int, turn: int, near: int, far: int) -> tuple[float32, float32, float32, float32]:
    """The sum and the difference of two of a butterfly's legs."""
    a_re, a_im = _leg(step, at + 2 * step.span * near, turn * near)
    b_re, b_im = _leg(step, at + 2 * step.span * far, turn * far)
    return f32(a_re + b_re), f32(a_im + b_im), f32(a_re - b_re), f32(a_im - b_im)


def _store_pair(
    points: Floats, plus: int, minus: int, a_re: float32, a_im: float32, b_re: float32, b_im: float32
) -> None:
    """Store a + b at `plus`, and a - b at `minus`."""
    points[plus] = f32(a_re + b_re)
    points[plus + 1] = f32(a_im + b_im)
    points[minus] = f32(a_re - b_re)
    points[minus + 1] = f32(a_im - b_im)


def merge_two(step: Stage) -> None:
    points = step.points
    gap = 2 * step.span
    for group in range(step.row_start, step.row_end):
        for butterfly in range(step.channel_start, step.channel_end):
            at = 2 * gap * group + 2 * butterfly
            b_re, b_im = _leg(step, at + gap, 2 * butterfly)
            _store_pair(points, at, at + gap, points[at], points[at + 1], b_re, b_im)


def merge_three(step: Stage) -> None:
    points = step.points
    gap = 2 * step.span
    sin = step.twiddles[gap + 1]  # of a third of a turn
    for group in range(step.row_start, step.row_end):
        for butterfly in range(step.channel_start, step.channel_end):
            at = 3 * gap * group + 2 * butterfly
            sum_re, sum_im, odd_re, odd_im = _opposite_legs(step, at, 2 * butterfly, 1, 2)
            even_re = f32(points[at] - f32(sum_re * 0.5))
            even_im = f32(points[at + 1] - f32(sum_im * 0.5))
            points[at] = f32(points[at] + sum_re)
            points[at + 1] = f32(points[at + 1] + sum_im)
            _store_pair(points, at + gap, at + 2 * gap, even_re, even_im, -f32(odd_im * sin), f32(odd_re * sin))


def merge_four(step: Stage) -> None:
    points = step.points
    gap = 2 * step.span
    behind = 3 * gap if step.inverse else gap  # the leg to which a quarter turn backwards is added
    for group in range(step.row_start, step.row_end):
        for butterfly in range(step.channel_start, step.channel_end):
            at = 4 * gap * group + 2 * butterfly
            turn = 2 * butterfly
            a_re, a_im = points[at], points[at + 1]
            c_re, c_im = _leg(step, at + 2 * gap, 2 * turn)
            sum_re, sum_im, odd_re, odd_im = _opposite_legs(step, at, turn, 1, 3)
            _store_pair(points, at, at + 2 * gap, f32(a_re + c_re), f32(a_im + c_im), sum_re, sum_im)
            _store_pair(points, at + behind, at + 4 * gap - behind, f32(a_re - c_re), f32(a_im - c_im), odd_im, -odd_re)


def merge_five(step: Stage) -> None:
    points = step.points
    gap = 2 * step.span
    cos1, sin1 = step.twiddles[gap], step.twiddles[gap + 1]  # of a fifth of a turn
    cos2, sin2 = step.twiddles[2 * gap], step.twiddles[2 * gap + 1]
    for group in range(step.row_start, step.row_end):
        for butterfly in range(step.channel_start, step.channel_end):
            at = 5 * gap * group + 2 * butterfly
            a_re, a_im = points[at], points[at + 1]
            b_re, b_im, e_re, e_im = _opposite_legs(step, at, 2 * butterfly, 1, 4)
            c_re, c_im, d_re, d_im = _opposite_legs(step, at, 2 * butterfly, 2, 3)
            points[at] = f32(a_re + f32(b_re + c_re))
            points[at + 1] = f32(a_im + f32(b_im + c_im))

            even_re, even_im = _mix(a_re, b_re, cos1, c_re, cos2), _mix(a_im, b_im, cos1, c_im, cos2)
            side_re, side_im = _dot(e_im, sin1, d_im, sin2), _dot(e_re, -sin1, d_re, -sin2)
            _store_pair(points, at + 4 * gap, at + gap, even_re, even_im, side_re, side_im)

            even_re, even_im = _mix(a_re, b_re, cos2, c_re, cos1), _mix(a_im, b_im, cos2, c_im, cos1)
            side_re, side_im = _dot(e_im, -sin2, d_im, sin1), _dot(e_re, sin2, d_re, -sin1)
            _store_pair(points, at + 2 * gap, at + 3 * gap, even_re, even_im, side_re, side_im)


def _even_and_odd(step: Halves, first: int, point: int) -> tuple[float32, float32, float32, float32]:
    """The sum of a point and its mirror's conjugate, and their difference, rotated."""
    source = step.source
    low = first + 2 * point
    high = first + 2 * (step.count - point)
    odd_re, odd_im = f32(source[low] - source[high]), f32(source[low + 1] + source[high + 1])
    odd_re, odd_im = _rotate(odd_re, odd_im, step.twiddles, 2 * point)
    return f32(source[low] + source[high]), f32(source[low + 1] - source[high + 1]), odd_re, odd_im


def separate(step: Halves) -> None:
    """From `count` complex points to the `count + 1` of the real signal's spectrum."""
    target = step.target
    for row in range(step.row_start, step.row_end):
        first = 2 * step.count * row
        for point in range(step.channel_start, step.channel_end):
            low = first + 2 * (row + point)
            high = first + 2 * (row + step.count - point)
            if point == 0:
                target[low] = f32(step.source[first] + step.source[first + 1])
                target[high] = f32(step.source[first] - step.source[first + 1])
                target[low + 1] = 0.0
                target[high + 1] = 0.0
                continue
            even_re, even_im, odd_re, odd_im = _even_and_odd(step, first, point)
            target[low] = f32(f32(even_re + odd_re) * 0.5)
            target[low + 1] = f32(f32(even_im + odd_im) * 0.5)
            target[high] = f32(f32(even_re - odd_re) * 0.5)
            target[high + 1] = f32(f32(odd_im - even_im) * 0.5)


def join(step: Halves) -> None:
    """The inverse of `separate`, but for a factor of two."""
    target = step.target
    for row in range(step.row_start, step.row_end):
        first = 2 * (step.count + 1) * row
        for point in range(step.channel_start, step.channel_end):
            low = 2 * (step.count * row + point)
            if point == 0:
                target[low] = f32(step.source[first] + step.source[first + 2 * step.count])
                target[low + 1] = f32(step.source[first] - step.source[first + 2 * step.count])
                continue
            high = 2 * (step.count * row + step.count - point)
            even_re, even_im, odd_re, odd_im = _even_and_odd(step, first, point)
            _store_pair(target, low, high, even_re, even_im, odd_re, odd_im)
            target[high + 1] = -target[high + 1]


def divide(step: Divide) -> None:
    for row in range(step.row_start, step.row_end):
        step.values[row] = divide_f32(step.values[row], step.divisor)
