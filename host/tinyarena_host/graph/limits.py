"""How much a model may ask of the host. Each limit is far above any model that a microcontroller can run."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tinyarena.shape import MAX_SMALL_SIZE

from .errors import TinyArenaError

MOST_FILE_BYTES = 256 << 20
MOST_TENSOR_ELEMENTS = 1 << 26
MOST_RESULT_ELEMENTS = 1 << 24  # of one operator's result while the model runs
MOST_RESULT_ELEMENTS_IN_ALL = 1 << 27
MOST_CONSTANT_BYTES = 512 << 20  # all constants together, once unpacked
MOST_FOLDED_BYTES = 512 << 20  # all values that the host computes from constants
MOST_OPERATORS = 50_000  # a subgraph counts each time that it is used
MOST_TENSORS = 200_000
MOST_RANK = 8
MOST_DIMENSIONS = MAX_SMALL_SIZE  # of an input or output, and of the loops of one step
MOST_NESTING = 8  # subgraphs within subgraphs
MOST_LABEL_BYTES = 4 << 20


class Damaged(TinyArenaError):
    """The file contradicts its format. `read_model` adds the file's name and the remedy to the bare cause."""


def check_limit(count: int, most: int, what: str) -> None:
    """`what` is a plural, such as "operators"."""
    if count > most:
        raise TinyArenaError(
            f"the model has {count:,} {what}, and the limit is {most:,}. "
            "Use a smaller model, or export this one again if the file is damaged."
        )


def check_shape(shape: Sequence[int], name: str) -> None:
    """Open and empty dimensions count as 1, so that they cannot hide a huge one."""
    check_limit(len(shape), MOST_RANK, f"dimensions in tensor '{name}'")
    check_limit(math.prod(max(size, 1) for size in shape), MOST_TENSOR_ELEMENTS, f"elements in tensor '{name}'")


class Allowance:
    """A running total that must stay within a limit."""

    def __init__(self, most: int, what: str) -> None:
        self._most = most
        self._what = what
        self._spent = 0

    def spend(self, count: int) -> None:
        self._spent += count
        check_limit(self._spent, self._most, self._what)
