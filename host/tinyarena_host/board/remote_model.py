"""A `Model` whose inferences run on a board, from temporary files."""

from __future__ import annotations

import contextlib
import io
import time
from collections.abc import Generator, Iterator
from typing import Any

from tinyarena import ArenaError, Model

from ..compiler.build import Build, check_weights
from ..compiler.simulator import simulate
from .errors import BoardRaised
from .ports import PortOptions
from .session import Progress, connect
from .trial import Candidate, check_ram, choose_plan, use_package
from .workspace import Workspace

_TENSOR_CHUNK = 1024  # the model may have left little RAM for a request
_MODEL_ERRORS = {kind.__name__: kind for kind in (ArenaError, IndexError, RuntimeError, ValueError, ZeroDivisionError)}


class RemoteModel(Model):
    """Its tensors are copies on the host: the inputs go to the board before an inference, and the outputs come back."""

    def __init__(self, workspace: Workspace, candidate: Candidate, weights: str = "auto") -> None:
        self.link, self._candidate, self.key = workspace.session.link, candidate, next(workspace.keys)
        self._workspace, self._is_remote = workspace, False
        self._source_file: tuple[bytes, str] | None = None
        super().__init__(io.BytesIO(candidate.data), engine="python")
        found = self.call("open_model", workspace.put(candidate.data), weights, candidate.engine)
        self._is_remote = True
        self.engine, self.checksum = found[:2]
        self.weights: str = found[2]  # their home: "ram", "file" or "romfs"
        self.heap_used: int = found[3]  # by importing the package and loading the model
        self.heap_free: int = found[4]

    def call(self, function: str, *arguments: Any, data: bytes | None = None, extra_seconds: float = 0) -> Any:
        """Call a function of remote/models.py on this model. The model's own exceptions keep their types."""
        self.link.need("models")
        try:
            seconds = extra_seconds + self._candidate.quiet_seconds
            return self.link.call(function, self.key, *arguments, data=data, extra_seconds=seconds)
        except BoardRaised as error:
            if self._is_remote and error.kind in _MODEL_ERRORS:
                raise _MODEL_ERRORS[error.kind](error.text) from None
            raise

    def _infer(self, source: Any) -> None:
        self._take(source)
        self.call("invoke")
        self._fetch_outputs()

    def steps(self, source: Any = None) -> Generator[None, None, None]:
        """Yields after each step."""
        self.send_inputs(source)
        self.call("begin_steps")
        while self.call("next_step", [])[0] is not None:
            yield
        self._fetch_outputs()

    def reset(self) -> None:
        self._check_idle()
        if self._is_remote:
            self.call("reset_model")

    def close(self) -> None:
        if self._is_remote and self.link.is_idle:
            self.call("close_model")
        self._is_remote = False
        super().close()

    def time_invoke(self, source: bytes | None = None) -> int:
        """Microseconds for one `invoke()` on the present inputs, by the board's clock."""
        return int(self._timed("time_invoke", source))

    def time_steps(self, source: bytes | None = None) -> list[int]:
        """Microseconds for each step of the program, summed over its turns in a loop."""
        return list(self._timed("time_steps", source))

    def send_inputs(self, source: Any = None) -> None:
        self._check_idle()
        self._take(source)

    def _take(self, source: Any) -> None:
        super()._take(source)
        is_streamed = self.is_streamed
        if is_streamed:
            self._send_source()
        for index, tensor in list(enumerate(self.inputs))[is_streamed:]:
            for at, chunk in self.link.chunks(bytes(tensor.data), _TENSOR_CHUNK):
                self.call("put_input", index, at, data=chunk)

    @property
    def build(self) -> Build:
        return self._candidate.build

    @property
    def is_streamed(self) -> bool:
        return self.build.streams_input

    def _send_source(self) -> None:
        """A streamed input may not fit the board's RAM, so it waits in a file there."""
        band, size, data = self.inputs[0].data, self._feeder.size, bytearray()
        for start in range(0, size, len(band)):
            self._feeder.fetch(start, min(start + len(band), size))
            data += band[: size - start]
        if self._source_file and self._source_file[0] != data:
            self.call("use_source", None)
            self._workspace.remove(self._source_file[1])
        self._source_file = bytes(data), self._workspace.put(bytes(data), ".input")
        self.call("use_source", self._source_file[1])

    def read_ram(self, offset: int, size: int) -> bytes:
        return self.link.fetch("get_ram", self.key, offset, size=size)

    def _fetch_outputs(self) -> None:
        for index, tensor in enumerate(self.outputs):
            tensor.data[:] = self.link.fetch("get_output", self.key, index, size=len(tensor.data))

    def _timed(self, function: str, source: bytes | None) -> Any:
        """A timed inference gives no signs of life, so an ordinary one first shows how long to wait."""
        if not hasattr(self, "_seconds"):
            self.send_inputs(source)
            start = time.monotonic()
            self.call("invoke")
            self._seconds: float = time.monotonic() - start
        self.send_inputs(source)
        return self.call(function, extra_seconds=4 * self._seconds)

    def _nested(self, name: str) -> Model:
        if name not in self._candidate.build.nested:
            return super()._nested(name)  # which explains
        return simulate(self._candidate.build.nested[name])


@contextlib.contextmanager
def open_model(
    build: Build,
    port: str | None,
    engine: str = "auto",
    *,
    weights: str = "auto",
    fresh: bool = False,
    with_sensors: bool = False,
    progress: Progress | None = None,
    **port_keywords: Any,
) -> Iterator[RemoteModel]:
    """With the plan that deploy would choose, which the model's `build` has. Adds to `build.notes`.

    `fresh` empties the heap first, for heap figures that owe nothing to what ran before.
    """
    check_weights(weights)
    with connect(port, PortOptions.take(port_keywords), progress) as session:
        arch, homes = session.choose_arch(engine, build.notes), ("file", "ram") if weights == "auto" else (weights,)
        candidate = Candidate(build, arch) if weights == "ram" else choose_plan(session, build, arch, homes)
        is_tight = check_ram(session, candidate, homes)
        workspace = Workspace(session)
        workspace.staging.add_package(candidate.modules if with_sensors else candidate.needed_modules)
        workspace.put(candidate.data)
        use_package(session, workspace.staging.import_folder, is_tight or fresh)
        with session.sparing_ram() if is_tight else contextlib.nullcontext():
            opened = RemoteModel(workspace, candidate, weights)
        with opened as model:
            assert isinstance(model, RemoteModel)
            yield model
