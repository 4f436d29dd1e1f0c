"""Functions of two broadcast values that do no arithmetic, and the names of those that do."""

from .subset import Ints, Values
from .walk import Walk, locate

ADD = 0
SUBTRACT = 1
MULTIPLY = 2
DIVIDE = 3
SQUARED_DIFFERENCE = 4
PRELU = 5
FLOOR_DIVIDE = 6
FLOOR_MODULO = 7
POWER = 8
COMPARE = 9

# A comparison is the set of the orders for which it holds.
LESS = 1
EQUAL = 2
GREATER = 4
UNORDERED = 8


class Binary(Walk):
    """The walk is through `left` and `right`. The target has no gaps."""

    left: Values
    right: Values
    target: Values


class Compare(Binary):
    orders: int


def compare(step: Compare) -> None:
    for row in range(step.row_start, step.row_end):
        left_at, right_at = locate(step, row)
        for at in range(row * step.size4 + step.channel_start, row * step.size4 + step.channel_end):
            left = step.left[left_at]
            right = step.right[right_at]
            order = LESS if left < right else GREATER if left > right else EQUAL if left == right else UNORDERED
            step.target[at] = 1 if order & step.orders else 0
            left_at += step.first4
            right_at += step.second4


class Extreme(Binary):
    takes_larger: int


def take_extreme(step: Extreme) -> None:
    for row in range(step.row_start, step.row_end):
        left_at, right_at = locate(step, row)
        for at in range(row * step.size4 + step.channel_start, row * step.size4 + step.channel_end):
            left = step.left[left_at]
            right = step.right[right_at]
            step.target[at] = left if (left > right if step.takes_larger else left < right) else right
            left_at += step.first4
            right_at += step.second4


class Select(Binary):
    condition: Ints  # of the target's shape


def select(step: Select) -> None:
    for row in range(step.row_start, step.row_end):
        left_at, right_at = locate(step, row)
        for at in range(row * step.size4 + step.channel_start, row * step.size4 + step.channel_end):
            step.target[at] = step.left[left_at] if step.condition[at] else step.right[right_at]
            left_at += step.first4
            right_at += step.second4
