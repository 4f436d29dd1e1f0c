"""Runs the device package's self-test and `install`, with signs of life that tell which step is running."""

import gc

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .agent import beat


def report(part: str, step: int) -> None:
    beat((part, step) if part else step)


def self_test(path: str, name: str | None) -> None:
    """Given a name, install the model too."""
    from tinyarena import updating

    gc.collect()
    if name:
        updating.install(path, name, report)
    else:
        updating.check(path, report)
