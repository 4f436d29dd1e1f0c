"""Runs the test that an arena carries: fixed inputs, and checksums of what each step wrote in the simulator.

The attachment holds the number of rounds, each round, and then the names of nested models, one a line. A round is one
inference: ROUND, then for each input a size and a pattern to repeat, then its CHECKs in the order of execution.
"""

import struct

from . import stepping
from .checksum import crc32
from .errors import ArenaError
from .model import Model

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator

    Progress = Callable[[str, int], object]  # gets the nested model's name, if any, and the step that is running

ATTACHMENT = "selftest"
ROUND = "<II"  # how many steps to execute, and how many checks there are
CHECK = "<6I"  # after how many executed steps; the region's offset, run, stride and count; its checksum
_CHECK_BYTES = 24


def region_sum(ram: bytearray, offset: int, run: int, stride: int, count: int) -> int:
    view, total = memoryview(ram), 0
    for index in range(count):
        at = offset + index * stride
        total = crc32(view[at : at + run], total)
    return total


def check_model(model: Model, part: str, progress: "Progress | None", test: bytes | None = None) -> None:
    """Raises ArenaError unless this board computes what the simulator did."""
    test = test or model._file.attachment(ATTACHMENT)
    if not test:
        raise ArenaError("the arena has no self-test: make it again with `tinyarena build`")
    at = 1
    for _ in range(test[0]):
        turns, checks = struct.unpack_from(ROUND, test, at)
        at, source = _fill_inputs(model, test, at + 8)
        end = at + checks * _CHECK_BYTES
        steps = stepping.executed_steps(model, (lambda step: progress(part, step)) if progress else None, source)
        for turn in range(turns):
            step = _next(steps)
            if step is None:
                raise _failure(part, "a loop")
            while at < end and struct.unpack_from("<I", test, at)[0] == turn:
                record = struct.unpack_from(CHECK, test, at)
                if region_sum(model._ram, *record[1:5]) != record[5]:
                    raise _failure(part, "step %d" % step)
                at += _CHECK_BYTES
        if stepping.next_step(model) >= model._step_count:  # only the last round may stop short of the end
            _next(steps)
    for name in test[at:].decode().split("\n"):
        if name:
            with model._nested(name) as nested:
                check_model(nested, name, progress)


def _next(steps: "Generator[int, None, None]") -> int | None:
    """Stock firmware's `next` takes a default only from 1.25."""
    for step in steps:
        return step
    return None


class _Repeated:
    """An endless stream of one pattern."""

    def __init__(self, pattern: memoryview) -> None:
        self._pattern, self._at = pattern, 0

    def readinto(self, view: memoryview) -> int:
        done = 0
        while done < len(view):
            count = min(len(self._pattern) - self._at, len(view) - done)
            view[done : done + count] = self._pattern[self._at : self._at + count]
            done, self._at = done + count, (self._at + count) % len(self._pattern)
        return done


def _fill_inputs(model: Model, test: bytes, at: int) -> "tuple[int, _Repeated | None]":
    """Returns where their patterns end, and the source if an input is streamed."""
    source = None
    for tensor in model.inputs:
        stream = _Repeated(memoryview(test)[at + 1 : at + 1 + test[at]])
        if len(tensor.data) < len(tensor) * tensor._itemsize:
            source = stream
        else:
            stream.readinto(tensor.data)
        at += 1 + test[at]
    return at, source


def _failure(part: str, place: str) -> ArenaError:
    where = "%s of the %s" % (place, part) if part else place
    return ArenaError("self-test failed: %s gave a wrong answer: deploy with `--engine python`" % where)
