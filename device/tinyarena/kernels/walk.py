"""Walking through two arrays at once, each with its own strides."""

from .subset import Step


class Walk(Step):
    """Five axes: the rows count through the first four, and the channels are the last. Strides are in elements."""

    size1: int
    size2: int
    size3: int
    size4: int
    first0: int
    first1: int
    first2: int
    first3: int
    first4: int
    second0: int
    second1: int
    second2: int
    second3: int
    second4: int


def locate(step: Walk, row: int) -> tuple[int, int]:
    """Where the row's first wanted channel lies in the two arrays."""
    first = step.channel_start * step.first4
    second = step.channel_start * step.second4
    # Most walks have two or three axes, and some CPUs divide slowly.
    if row >= step.size3:
        plane = row // step.size3
        row -= plane * step.size3
        if plane >= step.size2:
            block = plane // step.size2
            plane -= block * step.size2
            batch = block // step.size1
            block -= batch * step.size1
            first += batch * step.first0 + block * step.first1
            second += batch * step.second0 + block * step.second1
        first += plane * step.first2
        second += plane * step.second2
    return first + row * step.first3, second + row * step.second3
