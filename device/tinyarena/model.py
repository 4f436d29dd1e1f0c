"""A loaded model. All but plain inference is in modules that load on first use, so RAM pays only for what runs."""

import gc
import sys

from .errors import ArenaError
from .protocol import (
    CHANNEL,
    DONE,
    EACH_SLICE,
    NEED_INPUT,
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
    from collections.abc import Callable, Coroutine, Generator
    from typing import Any, Literal

    from .arena_file import ArenaFile

_ON_BOARD = sys.implementation.name == "micropython"

_linked: "dict[bytes, Any]" = {}  # machine code that must be loaded only once, by its hash


class Model:
    engine: str
    checksum: int
    cores = 1
    _inputs: tuple[Tensor, ...]
    _outputs: tuple[Tensor, ...]
    _stream: "Any"  # or the path, once the file is closed
    _feeder: "Any"  # made at once for a streamed input, and otherwise for the first source
    _owns_stream: bool
    _base: int  # where the arena starts in the file
    _loader: "Any"  # None for the board's own
    _helpers: "dict[str, Any]"
    # The model itself while it computes; between slices, a token for the inference. It is in a list because MicroPython
    # is slow to set an attribute where the class has properties.
    _flight: list[object]
    _labels: "bytes | tuple[int, int, int, bytes] | Literal[False] | None"  # False if it has no classes to name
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
        _tidy()
        from . import loading

        loading.load(self, path, weights, engine, _loader, _base)

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return self._inputs

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        return self._outputs

    def invoke(self, source: "Any" = None) -> None:
        """Run one inference, from `inputs` to `outputs`. It may overwrite the inputs.

        `source` is the first input's bytes: a buffer, or anything with `readinto`.
        """
        if self._flight[0] or self._run is None:  # as `_claim` does, since a small model's time is mostly calls
            self._check_idle()
        self._flight[0] = self
        try:
            self._infer(source)
        finally:
            self._flight[0] = None

    def reset(self) -> None:
        """Restore the initial state, and give up any inference that is under way."""
        self._abandon()
        self._claim()
        try:
            self._seek(0, self._reset_steps, NEVER)
            self._advance()
        finally:
            self._flight[0] = None

    def predict(self, *values: "Any") -> "Any":
        """Real numbers in, one flat sequence for each input; an array("f") out, or a tuple of them."""
        from .predict import predict

        return predict(self, values)

    def top(self, count: int = 1) -> "list[tuple[str | int, float]]":
        """The labels, or else the class numbers, with the highest scores in the first output."""
        from .predict import top

        return top(self, count)

    def detect(self, threshold: float = 0.5, overlap: float = 0.45) -> "list[Any]":
        """A detector's objects, best first, as (label, score, left, top, width, height) in the input's pixels."""
        try:
            from .objects import detect
        except ImportError:
            raise ArenaError("deploy the model with --detector")
        return detect(self, threshold, overlap)

    def steps(self, source: "Any" = None) -> "Generator[None, None, None]":
        """One inference in short slices."""
        self._check_idle()
        return self._paced(EACH_SLICE, source)

    def invoke_async(self, source: "Any" = None) -> "Coroutine[Any, Any, None]":
        """To be awaited: one inference, during which other asyncio tasks run."""
        from .feeding import run_async

        return run_async(self, source)

    def close(self) -> None:
        """Give the memory and the file back."""
        self._abandon()
        self._run = self._constants = self._steps = self._arguments = self._windows = self._feeder = None
        for tensor in self._inputs + self._outputs:
            tensor._data = memoryview(b"")
        self._ram = bytearray()
        self._helpers = {}
        if self._owns_stream:
            self._stream.close()

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _check_idle(self) -> None:
        if self._run is None:
            raise ValueError("the model is closed")
        if self._flight[0]:
            raise RuntimeError("an inference is under way: finish it, or call reset()")

    def _claim(self) -> None:
        """Keep callbacks out until `_flight` is cleared. They run whenever Python does, as when weights are read."""
        self._check_idle()
        self._flight[0] = self

    def _abandon(self) -> None:
        """Only an inference that is between two slices can be given up."""
        if self._flight[0] is self:
            self._check_idle()
        self._flight[0] = None

    def _begin(self, pace: int) -> None:
        if self._reset_steps and self._cursor[STEP] < self._cursor[STOP]:
            raise RuntimeError("an unfinished inference spoilt the state: call reset()")
        self._seek(self._reset_steps, self._step_count, pace)

    def _take(self, source: "Any") -> None:
        if source is not None and not self._feeder:
            from .feeding import Feeder

            self._feeder = Feeder(self)
        if self._feeder:
            self._feeder.begin(source)

    def _infer(self, source: "Any") -> None:
        if self._feeder or source is not None:
            self._take(source)
        self._begin(NEVER)
        self._advance()

    def _paced(self, pace: int, source: "Any" = None) -> "Generator[None, None, None]":
        from .feeding import paced

        return paced(self, pace, source)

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
            if status == DONE:
                return False
            if status == PAUSED:
                return True
            if status == NEED_WINDOW:
                self._read_window(3 * self._cursor[WANTED])
            elif status == NEED_INPUT:
                self._feeder.fetch_wanted()
            else:
                raise _extras().fault(status, self._cursor[STEP])

    def _read_window(self, at: int) -> None:
        """The dispatcher checks what arrives."""
        stream = self._stream
        stream.seek(self._constants_at + self._windows[at])
        if _ON_BOARD:
            stream.readinto(self._constants, self._windows[at + 1])
        else:
            stream.readinto(memoryview(self._constants)[: self._windows[at + 1]])

    def _helper(self, name: str) -> "Callable[..., int]":
        """A helper function, named "module.function:typecodes": native code if the arena has it."""
        if name not in self._helpers:
            self._helpers[name] = _extras().load_helper(self, name)
        helper: Callable[..., int] = self._helpers[name]
        return helper

    def _nested(self, name: str) -> "Model":
        """A model that travels inside this one's file, such as an audio front end. Close it before this one."""
        return Model(self._stream, "auto", self.engine, self._loader, _extras().find_nested(self, name))

    @property
    def _file(self) -> "ArenaFile":
        """A parser, whose code is in RAM for as long as it is kept."""
        file: ArenaFile = _extras().parse(self)
        return file


def _extras() -> "Any":
    _tidy()
    from . import extras

    _drop("extras")
    return extras


def _drop(name: str) -> "Any":
    """On a board, take a module out of the package, so that it goes once nothing uses it."""
    module = sys.modules.pop("tinyarena." + name, None) if _ON_BOARD else None
    if module:
        delattr(sys.modules["tinyarena"], name)
    return module


def _tidy() -> None:
    """What is allocated after garbage lies above it, and divides the heap once the garbage is gone."""
    if _ON_BOARD:
        gc.collect()
