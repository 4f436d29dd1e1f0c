"""A model that has been lowered and planned, from which arenas and simulators are made."""

from __future__ import annotations

import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from tinyarena import predict
from tinyarena.kernels import convert
from tinyarena.model import Model

from .. import arena
from ..arena import source
from ..graph import Graph
from ..graph.errors import TinyArenaError
from ..program.plan import Layout
from ..program.steps import Helper, typecode

if TYPE_CHECKING:
    from ..native import NativeSection
    from .footprint import Footprint, RamNeed

ENGINES = ("auto", "native", "python")
WEIGHTS = ("auto", "ram", "file")

# Names of attachments.
LABELS = "labels"
SELF_TEST = "selftest"
NESTED = "nested/"


def check_engine(engine: str) -> None:
    if engine not in ENGINES:
        raise TinyArenaError(f"there is no engine {engine!r}. Choose one of {', '.join(ENGINES)}.")


def check_weights(weights: str) -> None:
    if weights not in WEIGHTS:
        raise TinyArenaError(f"weights cannot live in {weights!r}. Choose auto, ram or file.")


@dataclass
class Build:
    name: str
    graph: Graph
    layout: Layout
    notes: list[str] = field(default_factory=list)  # warnings and advice for the user
    attachments: dict[str, bytes] = field(default_factory=dict)
    helpers: list[Helper] = field(default_factory=list)
    nested: dict[str, Build] = field(default_factory=dict)

    def __post_init__(self) -> None:
        names = [predict.input_helper(typecode(tensor.dtype)) for tensor in self.graph.inputs]
        names += [predict.output_helper(typecode(out.dtype)) for out in self.graph.outputs if out.dtype.kind != "f"]
        signatures = (name.removeprefix("convert.").split(":") for name in names)
        converters = (Helper(getattr(convert, function), typecodes) for function, typecodes in signatures)
        self.helpers = list(dict.fromkeys([*converters, *self.helpers]))

    @property
    def labels(self) -> list[str]:
        text = self.attachments.get(LABELS)
        return text.decode().split("\n") if text else []

    def arena(self, archs: Sequence[str] = ()) -> bytes:
        """The complete file, with machine code for each of `archs`."""
        nested = {NESTED + name: build.arena(archs) for name, build in self.nested.items()}
        own = {source.ATTACHMENT: source.encode_source(self.graph, self.layout), SELF_TEST: self._self_test}
        return arena.write_arena(self.layout, self.sections(archs), self.attachments | nested | own)

    def image(self, archs: Sequence[str] = ()) -> bytes:
        """An arena for running at once: it has no source and no self-test."""
        nested = {NESTED + name: build.image(archs) for name, build in self.nested.items()}
        return arena.write_arena(self.layout, self.sections(archs), self.attachments | nested)

    def sections(self, archs: Sequence[str]) -> list[NativeSection]:
        if not archs:
            return []
        from .. import native

        helpers = dict.fromkeys(self.helpers)
        return [
            section
            for arch in sorted(set(archs))
            for section in (native.compile_model(self.layout, arch), *(native.compile_helper(h, arch) for h in helpers))
        ]

    def simulate(self, engine: str = "auto", weights: str = "auto") -> Model:
        check_engine(engine)
        if engine == "python":
            return Model(io.BytesIO(self.image()), weights, engine)
        from .. import native

        loader = native.host_loader()
        return Model(io.BytesIO(self.image([loader.arch_name])), weights, "native", loader)

    def footprint(self, arch: str | None) -> Footprint:
        """RAM and flash on a board with this CPU, or with the python engine if `arch` is None."""
        from .footprint import measure_footprint

        return measure_footprint(self, arch)

    def ram(self, arch: str | None) -> dict[str, RamNeed]:
        """The footprint's RAM alone, for which no arena has to be written."""
        from .footprint import measure_ram

        return measure_ram(self, arch)

    @cached_property
    def _self_test(self) -> bytes:
        from .tracing import self_test

        return self_test(self)
