"""A loaded model. All but plain inference is in modules that load on first use, so RAM pays only for what runs."""

import gc
import sys

from .arena_file import ArenaError, ArenaFile, damaged
from .protocol import (
    BAD_INDEX,
    BAD_WINDOW,
    CHANNEL,
    DIVISION_BY_ZERO,
    DONE,
    EACH_SLICE,
    NEED_WINDOW,
    NEVER,
    PACE,
    PART,
    PAUSED,
    ROW,
    STEP,
    STOP,
    WANTED,
)
from .tensor import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array
    from collections.abc import Callable, Generator
    from typing import Any

_ON_BOARD = sys.implementation.name == "micropython"


class Model:
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    engine: str
    checksum: int
    _file: ArenaFile
    _ram: bytearray
    _constants: "Any"  # all of them, or the window that they pass through
    _constants_at: int
    _run: "Any"
    _cursor: "array[int]"
    _steps: "Any"
    _arguments: "Any"
    _windows: "Any"
    _reset_steps: int
    _step_count: int

    def __init__(
        self, path: "Any", weights: str = "auto", engine: str = "auto", _loader: "Any" = None, _base: int = 0
    ) -> None:
        self.inputs = self.outputs = ()
        self._run = None
        self._helpers: dict[str, Any] = {}
        self._flight: object = None  # identifies the sliced inference that is under way
        self._owned_stream: Any = None
        self._loader = _loader
        _tidy()
        from . import loading

        try:
            loading.load(self, path, _base, weights, engine)
            self.reset()
        except BaseException:
            self.close()
            raise
        finally:
            if _ON_BOARD:
                del sys.modules["tinyarena.loading"]
                delattr(sys.modules["tinyarena"], "loading")

    def invoke(self) -> None:
        """Run one inference, from `inputs` to `outputs`. It may overwrite the inputs."""
        self._begin(NEVER)
        self._advance()

    def reset(self) -> None:
        """Restore the initial state, and give up any inference that is under way."""
        self._flight = None
        self._check_idle()
        self._seek(0, self._reset_steps, NEVER)
        self._advance()

    def predict(self, *values: "Any") -> "Any":
        """Real numbers in, one flat sequence for each input; an array("f") out, or a tuple of them."""
        from .predict import predict

        return predict(self, values)

    def top(self, count: int = 1) -> "list[tuple[str | int, float]]":
        """The labels, or else the class numbers, with the highest scores in the first output."""
        from .predict import top

        return top(self, count)

    def steps(self) -> "Generator[None, None, None]":
        """One inference in short slices."""
        self._check_idle()
        return self._paced(EACH_SLICE)

    async def invoke_async(self) -> None:
        """One inference, during which other asyncio tasks run."""
        import asyncio

        slices = self.steps()
        try:
            for _ in slices:
                await asyncio.sleep(0)
        finally:
            slices.close()  # MicroPython would leave it open when the task is cancelled

    def close(self) -> None:
        """Give the memory and the file back."""
        for tensor in self.inputs + self.outputs:
            tensor.data = memoryview(b"")
        self._ram = bytearray()
        self._run = self._constants = self._steps = self._arguments = self._windows = self._flight = None
        self._helpers = {}
        if self._owned_stream:
            self._owned_stream.close()
            self._owned_stream = None

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _check_idle(self) -> None:
        if self._run is None:
            raise ValueError("the model is closed")
        if self._flight:
            raise RuntimeError("an inference is under way: finish it, or call reset()")

    def _begin(self, pace: int) -> None:
        self._check_idle()
        if self._reset_steps and self._cursor[STEP] < self._cursor[STOP]:
            raise RuntimeError("an unfinished inference has spoilt the model's state: call reset()")
        self._seek(self._reset_steps, self._step_count, pace)

    def _paced(self, pace: int) -> "Generator[None, None, None]":
        """One inference that yields whenever the dispatcher pauses."""
        self._begin(pace)
        flight = self._flight = object()
        try:
            while self._advance():
                yield
                if self._flight is not flight:
                    raise RuntimeError("the model was reset or closed during this inference")
        finally:
            if self._flight is flight:
                self._flight = None

    def _seek(self, step: int, stop: int, pace: int) -> None:
        cursor = self._cursor
        cursor[STEP] = step
        cursor[STOP] = stop
        cursor[PACE] = pace
        cursor[PART] = cursor[ROW] = cursor[CHANNEL] = 0
        cursor[WANTED] = -1

    def _advance(self) -> bool:
        """Run until the dispatcher pauses (True) or is done (False)."""
        while True:
            status = self._run(self._cursor, self._steps, self._arguments, self._windows, self._ram, self._constants)
            if status == NEED_WINDOW:
                self._read_window(3 * self._cursor[WANTED])
            elif status == DONE or status == PAUSED:  # noqa: SIM109 (a tuple would allocate)
                return bool(status == PAUSED)
            else:
                raise _fault(status, self._cursor[STEP])

    def _read_window(self, at: int) -> None:
        """The dispatcher checks what arrives."""
        stream = self._file.stream
        stream.seek(self._constants_at + self._windows[at])
        if _ON_BOARD:
            stream.readinto(self._constants, self._windows[at + 1])
        else:
            stream.readinto(memoryview(self._constants)[: self._windows[at + 1]])

    def _helper(self, name: str) -> "Callable[..., int]":
        """A helper function, named "module.function:typecodes": native code if the arena has it."""
        if name not in self._helpers:
            from .extras import load_helper

            self._helpers[name] = load_helper(self, name)
        helper: Callable[..., int] = self._helpers[name]
        return helper

    def _nested(self, name: str) -> "Model":
        """A model that travels inside this one's file, such as an audio front end. Close it before this one."""
        from .extras import load_nested

        return load_nested(self, name)


def _tidy() -> None:
    """What is allocated after garbage lies above it, and divides the heap once the garbage is gone."""
    if _ON_BOARD:
        gc.collect()


def _fault(status: int, step: int) -> Exception:
    if status == BAD_WINDOW:
        return damaged("no longer what was loaded")
    if status == BAD_INDEX:
        return IndexError("step %d was given an index outside its tensor: check the model's input" % step)
    if status == DIVISION_BY_ZERO:
        return ZeroDivisionError("step %d divided by zero: check the model's input" % step)
    return ArenaError("step %d failed with status %d" % (step, status))
