"""Arithmetic on two broadcast float32 values."""

from .binary import ADD, DIVIDE, FLOOR_DIVIDE, FLOOR_MODULO, MULTIPLY, PRELU, SQUARED_DIFFERENCE, SUBTRACT, Binary
from .float_math import INFINITY, NAN, WHOLE_FROM, exp_f32, floor_f32, log_f32, truncate_f32
from .subset import divide_f32, f32, float32, int32
from .walk import locate


class CombineFloats(Binary):
    operation: int
    low: float32
    high: float32


def _remainder(dividend: float32, divisor: float32) -> float32:
    """C's fmod for values of at least zero. Every step of this long division is exact."""
    if not (dividend < INFINITY and divisor > 0.0):
        return NAN
    multiple = divisor
    while f32(multiple + multiple) <= dividend:
        multiple = f32(multiple + multiple)
    while dividend >= divisor:
        if dividend >= multiple:
            dividend = f32(dividend - multiple)
        multiple = f32(multiple * 0.5)
    return dividend


def _floor_modulo(left: float32, right: float32) -> float32:
    rest = _remainder(abs(left), abs(right))
    if left < 0.0:
        rest = -rest
    return f32(rest + right) if rest != 0.0 and (left < 0.0) != (right < 0.0) else rest


def _floor_divide(left: float32, right: float32) -> float32:
    quotient = divide_f32(left, right)
    whole = floor_f32(quotient)
    if whole == quotient and abs(whole) <= WHOLE_FROM:
        # The quotient may have been rounded up to this whole number. The exact remainder tells.
        rest = _remainder(abs(left), abs(right))
        if rest > 0.0 and (f32(rest + rest) > abs(right)) == ((left < 0.0) == (right < 0.0)):
            return f32(whole - 1.0)
    return whole


def _power(base: float32, exponent: float32) -> float32:
    is_whole = truncate_f32(exponent) == exponent
    if is_whole and abs(exponent) <= 8.0:
        factor = base if exponent > 0.0 else divide_f32(1.0, base)
        product = f32(1.0)
        for _ in range(int32(abs(exponent))):
            product = f32(product * factor)
        return product
    if base < 0.0 and not is_whole and base != -INFINITY:
        return NAN
    size = f32(1.0) if abs(base) == 1.0 else exp_f32(f32(log_f32(abs(base)) * exponent))
    half = f32(exponent * 0.5)
    return -size if base < 0.0 and is_whole and truncate_f32(half) != half else size


def combine_floats(step: CombineFloats) -> None:
    operation = step.operation
    for row in range(step.row_start, step.row_end):
        left_at, right_at = locate(step, row)
        for at in range(row * step.size4 + step.channel_start, row * step.size4 + step.channel_end):
            left = step.left[left_at]
            right = step.right[right_at]
            if operation == ADD:
                value = f32(left + right)
            elif operation == MULTIPLY:
                value = f32(left * right)
            elif operation == SUBTRACT:
                value = f32(left - right)
            elif operation == DIVIDE:
                value = divide_f32(left, right)
            elif operation == SQUARED_DIFFERENCE:
                value = f32(left - right)
                value = f32(value * value)
            elif operation == PRELU:
                value = left if left >= 0.0 else f32(left * right)
            elif operation == FLOOR_DIVIDE:
                value = _floor_divide(left, right)
            elif operation == FLOOR_MODULO:
                value = _floor_modulo(left, right)
            else:
                value = _power(left, right)
            step.target[at] = min(max(value, step.low), step.high)
            left_at += step.first4
            right_at += step.second4
