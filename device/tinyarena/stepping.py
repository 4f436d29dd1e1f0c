"""A model a step at a time: the way in for the self-test and for the host's tools."""

from .protocol import CHANNEL, EACH_PART, EACH_STEP, ROW, STEP

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator

    from .model import Model


def executed_steps(
    model: "Model", progress: "Callable[[int], object] | None" = None, source: object = None
) -> "Generator[int, None, None]":
    """One inference, which yields each step's number once that step is done. `progress` gets the running one."""
    cursor = model._cursor
    step = model._reset_steps
    if progress:
        progress(step)
    # One step of the python engine can take minutes, too long to go without a sign of life.
    for _ in model._paced(EACH_PART if progress and model.engine == "python" else EACH_STEP, source):
        if not cursor[ROW] and not cursor[CHANNEL]:
            yield step
            step = cursor[STEP]
        if progress:
            progress(step)


def next_step(model: "Model") -> int:
    """The step that is running or will run next. After the last, it is the number of steps."""
    return model._cursor[STEP]


def memory(model: "Model") -> bytearray:
    """The block that holds the tensors, the state and the scratch."""
    return model._ram
