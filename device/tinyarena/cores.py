"""Lends a model the second core of an RP2040 or RP2350. Only a model that was built for two cores imports this.

The worker is the model's own machine code, run as a thread. It sleeps in that code until the first core has work for
it, so it runs no Python, allocates nothing, and needs no waking from here.
"""

import sys
import time
from array import array

from .model import Model
from .protocol import DISMISS, MAIL_WORDS, SERVE, WORKER_WANTED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_ENDING_MS = 2  # a thread ends in 0.1 ms, but nothing says when it has


class _Worker:
    """It does not refer to its model, so one that is dropped without `close` still gives its RAM back."""

    holder: "_Worker | None" = None  # of the core

    def __init__(self, run: "Any", mail: "array[int]") -> None:
        self._run, self._mail = run, mail
        self._dismissal = array("i", [DISMISS])

    def start(self) -> None:
        from _thread import start_new_thread

        if _Worker.holder:
            _Worker.holder.stop()
        _Worker.holder, mail = self, self._mail
        mail[WORKER_WANTED] = 1
        try:
            start_new_thread(self._run, (array("i", [SERVE]), mail, mail, mail, mail, mail))
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        if _Worker.holder is self:
            mail = self._mail
            self._run(self._dismissal, mail, mail, mail, mail, mail)
            time.sleep_ms(_ENDING_MS)  # type: ignore[attr-defined]
            _Worker.holder = None


def lend_core(model: "Any") -> None:
    """The model's methods are shadowed on the instance, so that other models pay nothing for this."""
    if sys.platform != "rp2":
        _do_without(model, "MicroPython has no second core here")
        return
    mail = model._cursor = model._cursor + array("i", [0] * MAIL_WORDS)
    worker = _Worker(model._run, mail)

    def claim() -> None:
        if model.cores == 2 and not mail[WORKER_WANTED]:
            try:
                worker.start()
            except (ImportError, MemoryError, OSError):
                _do_without(model, "the second is taken, or there is no room for its thread")

    def begin(pace: int) -> None:
        Model._begin(model, pace)
        claim()

    def advance() -> bool:
        try:
            return Model._advance(model)
        except BaseException:  # the next inference takes the core again
            worker.stop()
            raise

    def close() -> None:
        Model.close(model)
        worker.stop()
        worker._run = None

    model._begin, model._advance, model.close, model.cores = begin, advance, close, 2
    claim()


def _do_without(model: "Any", cause: str) -> None:
    model.cores = 1
    print("tinyarena: using one core, as " + cause)
