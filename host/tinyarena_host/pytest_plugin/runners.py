"""Where a test's models run: in the simulator, or on a board."""

from __future__ import annotations

import contextlib
import inspect
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from tinyarena import Model

from ..api.running import held_boards
from ..arena import package
from ..board import RemoteModel
from ..board.ports import PortOptions, find_port
from ..board.session import connect
from ..board.trial import Candidate, use_package
from ..board.workspace import Workspace
from ..compiler.build import Build
from ..compiler.export import arena_of
from ..compiler.simulator import simulate
from ..files import PathLike
from ..project.options import BuildOptions
from ..project.pipeline import prepare_bytes, read_model_file
from .extraction import BoardModule


class Simulator:
    def __init__(self) -> None:
        self.resources = contextlib.ExitStack()
        self.has_begun = False  # whether the present test has used the target
        self._builds: dict[tuple[bytes, str], Build] = {}

    def begin_test(self) -> None:
        """Before each use of the target. Only a test's first has an effect."""

    def load(self, model: PathLike, engine: str, weights: str, options: Mapping[str, Any]) -> Model:
        return simulate(self._build(model, options), engine, weights)

    def arena_file(self, model: PathLike, engine: str, options: Mapping[str, Any]) -> str:
        build = self._build(model, options)
        folder = self.resources.enter_context(tempfile.TemporaryDirectory())
        file = Path(folder, f"{build.name}.arena")
        file.write_bytes(arena_of(build))
        return str(file)

    def _build(self, model: PathLike, options: Mapping[str, Any]) -> Build:
        data, build_options = read_model_file(model), BuildOptions(**options)
        key = data, repr(build_options)
        if key not in self._builds:
            self._builds[key] = prepare_bytes(data, str(model), build_options)
        return self._builds[key]


class Board(Simulator):
    """One connection serves the whole session, so that each model is sent once."""

    def __init__(self, port: str, options: PortOptions) -> None:
        super().__init__()
        port = find_port(port)
        with contextlib.ExitStack() as stack:
            self._session = stack.enter_context(connect(port, options))
            self._workspace = Workspace(self._session)
            self._stage_modules(package.core_modules())
            self._workspace.write()
            held_boards[port] = self._open
            stack.callback(held_boards.pop, port)
            self.resources = stack.pop_all()

    def begin_test(self) -> None:
        if not self.has_begun:
            self._workspace.release()
            use_package(self._session, self._workspace.staging.import_folder, needs_empty_heap=True)
            self.has_begun = True

    def _open(self, build: Build, engine: str) -> Model:
        """For `eval` and `run`, which a test may call without any fixture."""
        self.begin_test()
        return RemoteModel(self._workspace, self._candidate(build, engine, build.notes))

    def load(self, model: PathLike, engine: str, weights: str, options: Mapping[str, Any]) -> Model:
        return RemoteModel(self._workspace, self._candidate(self._build(model, options), engine, []), weights)

    def arena_file(self, model: PathLike, engine: str, options: Mapping[str, Any]) -> str:
        return self._workspace.put(self._candidate(self._build(model, options), engine, []).data)

    def run(self, function: Callable[..., Any], arguments: Mapping[str, Any], seconds: float) -> tuple[str, str, str]:
        """The outcome, its traceback or reason, and what the function printed."""
        models = {name: value for name, value in arguments.items() if isinstance(value, RemoteModel)}
        values = {name: value for name, value in arguments.items() if name not in models}
        if inspect.ismethod(function):
            function = function.__func__
            values[next(iter(inspect.signature(function).parameters))] = None
        module = BoardModule(function, values)
        path = self._workspace.put(module.source, ".py")
        for model in models.values():
            if not model.is_streamed:
                model.send_inputs()
        link, keys = self._session.link, {name: model.key for name, model in models.items()}
        link.need("models", "tests")
        outcome, text = link.call("run_test", path, function.__name__, module.stand_ins, keys, extra_seconds=seconds)
        return outcome, module.explain(text, path), link.printed.decode(errors="replace").replace("\r\n", "\n")

    def _candidate(self, build: Build, engine: str, notes: list[str]) -> Candidate:
        candidate = Candidate(build, self._session.choose_arch(engine, notes))
        self._stage_modules(candidate.modules)
        return candidate

    def _stage_modules(self, modules: set[str]) -> None:
        # Always a copy of our own, to which a later model's modules can be added.
        self._workspace.staging.add_package(modules, even_if_installed=True)
