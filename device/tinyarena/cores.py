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

FIRST_SAFE_FIRMWARE = (1, 25)  # before it, a write to flash hangs once a soft reset has followed a thread

_STACK_BYTES = 4096
# A thread ends in 100, but nothing says when it has. A longer sleep would use the firmware's soft timers, which a soft
# reset leaves broken if a thread of the user's was sleeping.
_ENDING_MICROSECONDS = 1000


class _Worker:
    """It does not refer to its model, so one that is dropped without `close` still gives its RAM back."""

    holder: "_Worker | None" = None  # of the core
    is_changing = False  # a callback that runs a model meanwhile does without the core, that once

    def __init__(self, run: "Any", mail: "array[int]") -> None:
        self._run, self._mail = run, mail
        self._dismissal = array("i", [DISMISS])

    def start(self) -> None:
        from _thread import stack_size, start_new_thread

        if _Worker.is_changing:
            return
        mail, users_size = self._mail, stack_size(_STACK_BYTES)
        _Worker.is_changing = True
        try:
            if _Worker.holder:
                _Worker.holder.stop()
            arguments = array("i", [SERVE]), mail, mail, mail, mail, mail
            # A thread that finds no room for its stack keeps the core until a reset. `clear` frees a list at once.
            ([0] * (_STACK_BYTES // 4 + 32)).clear()
            _Worker.holder, mail[WORKER_WANTED] = self, 1
            start_new_thread(self._run, arguments)
        except BaseException:
            self.stop()
            raise
        finally:
            _Worker.is_changing = False
            stack_size(users_size)

    def stop(self) -> None:
        run, mail, was_changing = self._run, self._mail, _Worker.is_changing
        _Worker.is_changing = True
        try:
            if _Worker.holder is self:
                run(self._dismissal, mail, mail, mail, mail, mail)
                time.sleep_us(_ENDING_MICROSECONDS)  # type: ignore[attr-defined]
                _Worker.holder = None
        finally:
            _Worker.is_changing = was_changing


def lend_core(model: "Any") -> None:
    """The model's methods are shadowed on the instance, so that other models pay nothing for this."""
    if sys.platform != "rp2":
        _do_without(model, "MicroPython has no second core here")
        return
    if sys.implementation.version[:2] < FIRST_SAFE_FIRMWARE:
        _do_without(model, "a thread can hang MicroPython before 1.25")
        return
    mail = model._cursor = model._cursor + array("i", [0] * MAIL_WORDS)
    worker = _Worker(model._run, mail)

    def claim() -> None:
        if model.cores == 2 and not mail[WORKER_WANTED]:
            try:
                worker.start()
            except MemoryError:
                _do_without(model, "there is no room for a thread")
            except ImportError:
                _do_without(model, "this firmware has no threads")
            except OSError:
                _do_without(model, "the second is taken")

    def take(source: "Any") -> None:
        try:
            Model._take(model, source)
        except BaseException:
            worker.stop()
            raise

    def begin(pace: int) -> None:
        Model._begin(model, pace)
        claim()

    def advance() -> bool:
        try:
            return Model._advance(model)
        except BaseException:  # the next inference takes the core again
            worker.stop()
            raise

    async def invoke_async(source: "Any" = None) -> None:
        try:
            await Model.invoke_async(model, source)  # which has a loop of its own, in place of `advance`
        except BaseException:
            worker.stop()
            raise

    def close() -> None:
        try:
            Model.close(model)
        finally:
            worker.stop()
        worker._run, model.cores = None, 1

    model._take, model._begin, model._advance = take, begin, advance
    model.invoke_async, model.close, model.cores = invoke_async, close, 2
    claim()


def _do_without(model: "Any", cause: str) -> None:
    model.cores = 1
    print("tinyarena: using one core, as", cause)
