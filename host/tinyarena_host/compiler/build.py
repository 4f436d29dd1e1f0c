"""A model that has been lowered and planned, from which arenas and simulators are made."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import TypeVar

from tinyarena import predict
from tinyarena.kernels import convert

from .. import arena, native
from ..graph import Graph
from ..graph.errors import TinyArenaError
from ..ops.lowering import lower
from ..program.bands.loops import with_fetch
from ..program.bands.plans import Plans
from ..program.plan import Layout, order_operators
from ..program.sharing import with_shared_steps
from ..program.steps import Helper, typecode

ENGINES = ("auto", "native", "python")
WEIGHTS = ("auto", "ram", "file")
LEAST_RAM = -1

# Names of attachments.
LABELS = "labels"
CORES = "cores"  # it is there if the machine code can use two
NESTED = "nested/"

_Result = TypeVar("_Result")


def check_engine(engine: str) -> None:
    if engine not in ENGINES:
        raise TinyArenaError(f"there is no engine {engine!r}. Choose one of {', '.join(ENGINES)}.")


def check_weights(weights: str) -> None:
    if weights not in WEIGHTS:
        raise TinyArenaError(f"weights cannot live in {weights!r}. Choose auto, ram or file.")


@dataclass(frozen=True)
class Equipment:
    """What an arena carries beside its model, for the device's helpers."""

    attachments: Mapping[str, bytes] = field(default_factory=dict)
    helpers: Sequence[Helper] = ()
    nested: Mapping[str, Build] = field(default_factory=dict)  # models that travel inside, such as a front end
    notes: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Build:
    name: str
    graph: Graph
    layout: Layout
    plans: Plans  # all that it could have
    notes: list[str] = field(default_factory=list)  # warnings and advice for the user
    attachments: Mapping[str, bytes] = field(default_factory=dict)
    helpers: Sequence[Helper] = ()
    nested: Mapping[str, Build] = field(default_factory=dict)
    most_ram: int | None = None  # the heap that the user allows, or LEAST_RAM

    @property
    def labels(self) -> list[str]:
        text = self.attachments.get(LABELS)
        return text.decode().split("\n") if text else []

    @property
    def has_state(self) -> bool:
        return self.layout.program.reset_steps > 0

    @property
    def streams_input(self) -> bool:
        return self.layout.program.input_band > 0

    def equipped(self, *more: Equipment) -> Build:
        parts: list[Build | Equipment] = [self, *more]
        return replace(
            self,
            notes=[note for part in parts for note in part.notes],
            attachments={name: data for part in parts for name, data in part.attachments.items()},
            helpers=list(dict.fromkeys(helper for part in parts for helper in part.helpers)),
            nested={name: build for part in parts for name, build in part.nested.items()},
        )

    def image(self, archs: Sequence[str] = ()) -> bytes:
        """An arena for running at once: it has no source and no self-test."""
        nested = {NESTED + name: build.image(archs) for name, build in self.nested.items()}
        return arena.write_arena(self.layout, self.sections(archs), {**self.attachments, **nested})

    def sections(self, archs: Sequence[str]) -> list[native.NativeSection]:
        return [
            section
            for arch in sorted(set(archs))
            for section in (
                native.compile_model(self.layout, arch),
                *(native.compile_helper(helper, arch) for helper in self.helpers),
            )
        ]


def build_graph(graph: Graph, name: str = "model", stream_input: bool = False, cores: int = 1) -> Build:
    """From a simplified graph, with the fastest plan. Raises ModelRefused if it cannot run."""
    if not graph.problems:
        graph = order_operators(graph)
    program = lower(graph)
    notes = list(dict.fromkeys([*graph.notes, *program.notes]))
    if cores > 1:
        program = with_shared_steps(program)
        if not program.has_shared_steps:
            notes.append("--cores 2 gains nothing here, since the model has no large convolution, dense layer or pool.")
    plans = Plans(program)
    if stream_input:
        if not (graph.inputs and graph.inputs[0].size):
            raise TinyArenaError("the model has no input to stream. Leave out --stream-input.")
        if (streaming := Plans(with_fetch(program))).fastest.program.input_band < graph.inputs[0].byte_size:
            plans = streaming
        else:
            notes.append("--stream-input saves no RAM here, since the model needs all of its input together.")
    return Build(
        name, graph, plans.fastest, plans, notes, {CORES: b"2"} if program.has_shared_steps else {}, _converters(graph)
    )


def _converters(graph: Graph) -> list[Helper]:
    """What `predict` and a source need to fill the inputs and to read the outputs."""
    names = [predict.input_helper(typecode(tensor.dtype)) for tensor in graph.inputs]
    names += [predict.output_helper(typecode(output.dtype)) for output in graph.outputs if output.dtype.kind != "f"]
    names += [convert.COPY_HELPER] if graph.inputs else []
    signatures = (name.removeprefix("convert.").split(":") for name in dict.fromkeys(names))
    return [Helper(getattr(convert, function), typecodes) for function, typecodes in signatures]


def once_per_build(function: Callable[[Build], _Result]) -> Callable[[Build], _Result]:
    """Remembers a costly result for as long as the build lives. The result must not refer to the build."""
    results: weakref.WeakKeyDictionary[Build, _Result] = weakref.WeakKeyDictionary()

    @wraps(function)
    def remembered(build: Build) -> _Result:
        if build not in results:
            results[build] = function(build)
        return results[build]

    return remembered
