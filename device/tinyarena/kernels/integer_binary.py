"""Arithmetic on two broadcast int32 or int64 values that have no scale. Results wrap around."""

from ..protocol import DIVISION_BY_ZERO, GO_ON
from .binary import ADD, DIVIDE, FLOOR_MODULO, MULTIPLY, SQUARED_DIFFERENCE, SUBTRACT, Binary
from .subset import divide_truncating, int64, wrap_i32, wrap_i64
from .walk import locate


class CombineIntegers(Binary):
    operation: int
    is_wide: int


def combine_integers(step: CombineIntegers) -> int:
    operation = step.operation
    for row in range(step.row_start, step.row_end):
        left_at, right_at = locate(step, row)
        for at in range(row * step.size4 + step.channel_start, row * step.size4 + step.channel_end):
            left = step.left[left_at]
            right = step.right[right_at]
            value = int64(left)
            if operation == ADD:
                value = wrap_i64(value + right)
            elif operation == MULTIPLY:
                value = wrap_i64(value * right)
            elif operation == SUBTRACT:
                value = wrap_i64(value - right)
            elif operation == SQUARED_DIFFERENCE:
                value = wrap_i64(value - right)
                value = wrap_i64(value * value)
            elif right == 0:
                return DIVISION_BY_ZERO
            else:
                # Dividing the lowest value by -1 would trap.
                quotient = wrap_i64(-value) if right == -1 else int64(divide_truncating(left, right))
                if operation != DIVIDE and wrap_i64(quotient * right) != value and (left < 0) != (right < 0):
                    quotient -= 1
                value = wrap_i64(value - quotient * right) if operation == FLOOR_MODULO else quotient
            step.target[at] = value if step.is_wide else wrap_i32(value)
            left_at += step.first4
            right_at += step.second4
    return GO_ON
