"""An inference in parts, between which the user's program runs."""

from .model import Model
from .protocol import EACH_SLICE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator


def paced(model: Model, pace: int) -> "Generator[None, None, None]":
    """One inference that yields whenever the dispatcher pauses."""
    model._begin(pace)
    flight = model._flight = object()
    try:
        while model._advance():
            yield
            if model._flight is not flight:
                raise RuntimeError("the model was reset or closed during this inference")
    finally:
        if model._flight is flight:
            model._flight = None


def steps(model: Model) -> "Generator[None, None, None]":
    model._check_idle()
    return paced(model, EACH_SLICE)


async def invoke_async(model: Model) -> None:
    import asyncio

    slices = steps(model)
    try:
        for _ in slices:
            await asyncio.sleep(0)
    finally:
        slices.close()  # MicroPython would leave it open when the task is cancelled
