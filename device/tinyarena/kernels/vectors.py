"""What softmax and the other operators over the last axis share."""

from .subset import Step, Values


class Vectors(Step):
    """A row is one vector along the last axis."""

    source: Values
    target: Values
    depth: int


def find_largest(source: Values, start: int, end: int) -> int:
    """Its index."""
    best = start
    for at in range(start, end):
        if source[at] > source[best]:
            best = at
    return best
