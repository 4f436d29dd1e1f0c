"""Shows how a job on a board is getting on."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ..board.session import Progress
from .common import printable

_LOG_SECONDS = 5.0


@contextmanager
def board_progress() -> Iterator[Progress]:
    """Bars on a terminal. In a log, a line on standard output for each activity, and more while it lasts."""
    if not sys.stderr.isatty():
        yield _Log().show
        return
    from rich import progress
    from rich.console import Console

    columns = progress.TextColumn("{task.description}", markup=False), progress.BarColumn()
    with progress.Progress(
        *columns, progress.TaskProgressColumn(), progress.TimeElapsedColumn(), console=Console(stderr=True)
    ) as bars:
        tasks: dict[str, progress.TaskID] = {}

        def show(activity: str, done: int, total: int) -> None:
            if activity not in tasks:
                tasks[activity] = bars.add_task(printable(activity))
            bars.update(tasks[activity], completed=done, total=total)

        yield show


class _Log:
    def __init__(self) -> None:
        self._activity, self._due = "", 0.0

    def show(self, activity: str, done: int, total: int) -> None:
        if activity != self._activity or time.monotonic() >= self._due:
            share = f": {done / total:.0%}" if activity == self._activity and total > 1 else ""
            print(printable(activity) + share, flush=True)
            self._activity, self._due = activity, time.monotonic() + _LOG_SECONDS
