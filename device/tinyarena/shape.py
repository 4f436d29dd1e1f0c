"""Shapes are tuples of at most five dimensions. An arena holds each as a rank and exactly five slots."""

MAX_SMALL_SIZE = 5


def flat_size(shape: tuple[int, ...]) -> int:
    size = 1
    for dimension in shape:
        size *= dimension
    return size


def extended(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The shape in all five slots, after leading ones."""
    return (1,) * (MAX_SMALL_SIZE - len(shape)) + shape
