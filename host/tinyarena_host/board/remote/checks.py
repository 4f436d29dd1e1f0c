"""Runs the device package's self-test and `install`, with signs of life that tell which step is running."""

import gc

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .agent import beat

reached: "list[Any]" = []


def report(part: str, step: int) -> None:
    """A loop's later rounds, of which there may be thousands, only show that the board is alive."""
    if not reached or part != reached[0] or step > reached[1]:
        reached[:] = part, step
    beat(tuple(reached) if part else reached[1])


def self_test(path: str, name: str | None, at: int, size: int) -> None:
    """Given a name, install the model too. The host says where the test is, which spares the parser's RAM."""
    from tinyarena import Model

    reached.clear()
    with Model(path) as model:
        gc.collect()
        with open(path, "rb") as file:
            file.seek(at)
            test = file.read(size)
        gc.collect()
        from tinyarena import updating  # only now, into the RAM that loading has given back

        updating.check_loaded(model, report, test)
    if name:
        updating.move_into_place(path, name)
