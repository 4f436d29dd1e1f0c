"""The one record for each operator: all that the readers, the passes, lowering and export know of it."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Flag, auto
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from ..graph import SIGNATURES, Operator, Shape, Signature
from ..graph.operands import check_rank, expect
from ..program.builder import Builder
from .int8.rules import Rescaling

Lower = Callable[[Builder, Operator], None]

ALL_TYPES = "int8 uint8 int16 int32 uint32 int64 float32 bool"
QUANTISED = "int8 uint8 int16"
Options = dict[str, Any]
ACTIVATION: Options = {"fused_activation_function": ("NONE", "RELU", "RELU_N1_TO_1", "RELU6", "TANH", "SIGN_BIT")}
ASYMMETRIC = {"asymmetric_quantize_inputs": False}


class TypeName(str):
    """The default of an option that names an element type, which each format numbers in its own way."""


class Reals(list[float]):
    """The default of an option that lists real numbers. A plain list holds integers."""


TYPE = TypeName("FLOAT32")


class Trait(Flag):
    ELEMENTWISE = auto()  # it commutes with a transpose of all its operands
    MOVES = auto()  # it passes stored values on as they are, whatever their scales
    FLAT = auto()  # it writes in flat order, so a file may give its result any shape of the right size, as in TFLM
    CLAMPS = auto()  # a ReLU after it can become its fused activation
    CONVOLVES = auto()  # padding before it can become its own
    BY_CHANNEL = auto()  # each index of its source's last axis gives the same index of its result, whatever the others
    HYBRID = auto()  # it may have integer weights and compute in float
    OF_SHAPE = auto()  # its result does not depend on its operand's values
    FOLDS_SCALES = auto()  # its folding knows what to do with quantised tensors
    WIDENS = auto()  # its folding unpacks stored weights, however much they grow


class Role(NamedTuple):
    name: str
    rank: str  # "", a number such as "4", or a least one such as "2+"
    repeats: str  # "..." if it stands for all remaining operands
    is_optional: str  # "?"


class Lowering(NamedTuple):
    function: Lower
    types: list[str]  # of the source; empty for an operator that has no element type
    note: str


@dataclass
class Definition:
    """docs/adding-an-operator.md explains each part."""

    operands: str = "source"  # roles, such as "source:4 weights:4 bias?" or "parts..."
    source: str = ""  # the role that `op.source` means, if it is neither "source" nor the first
    results: int | None = 1  # None for any number
    # Each option's default. A tuple lists choices, the default first. A type stands for an option that must be given.
    options: Mapping[str, Any] = field(default_factory=dict)
    table: int = 0  # the number of its table in TFLite's union of options; `options` then follows its fields in order
    traits: Trait = Trait(0)
    channel_axis: int | None = None  # of the weights of a layer of weighted sums
    shape: Callable[[Operator], Shape | list[Shape]] | None = None  # without one, the file's shapes stand
    fold: Callable[[Operator], Any] | None = None  # the result or results from constant operands; None declines
    int8: Rescaling | None = None
    export: Callable[[Operator], list[Operator]] | None = None  # the same bytes, from operators that TFLM can run
    lowerings: list[Lowering] = field(default_factory=list)

    @cached_property
    def roles(self) -> list[Role]:
        return [Role(*parts) for parts in re.findall(r"(\w+):?(\d\+?)?(\.\.\.)?(\?)?", self.operands)]


DEFINITIONS: dict[str, Definition] = {}
_UNKNOWN = Definition("operands...?", results=None)


def define(*kinds: str, **parts: Any) -> None:
    """`parts` are the fields of `Definition`."""
    for kind in kinds:
        assert kind not in DEFINITIONS, f"{kind} is defined twice"
        definition = DEFINITIONS[kind] = Definition(**parts)
        places = {role.name: place for place, role in enumerate(definition.roles)}
        places.setdefault("source", places[definition.source] if definition.source else 0)
        defaults = {name: each[0] if isinstance(each, tuple) else each for name, each in definition.options.items()}
        SIGNATURES[kind] = Signature(places, {name: x for name, x in defaults.items() if not isinstance(x, type)})


def lowers(*kinds: str, types: str = "", note: str = "") -> Callable[[Lower], Lower]:
    """Register a function for operators whose source has one of the space-separated `types`.

    `note` goes into the docs' operator table: a limit, or where we follow another runtime than TFLM.
    """

    def register(function: Lower) -> Lower:
        for kind in kinds:
            DEFINITIONS[kind].lowerings.append(Lowering(function, types.split(), note))
        return function

    return register


def definition_of(op: Operator) -> Definition:
    return DEFINITIONS.get(op.kind, _UNKNOWN)


def has(op: Operator, trait: Trait) -> bool:
    return bool(definition_of(op).traits & trait)


def is_weighted(op: Operator) -> bool:
    return definition_of(op).channel_axis is not None


def check_operator(op: Operator) -> None:
    """Its rules may then rely on the numbers and ranks of its operands, and on the types of its options."""
    definition = definition_of(op)
    if definition is _UNKNOWN:
        return
    roles = definition.roles
    for place, role in enumerate(roles):
        operand = op.optional_input(place)
        is_complete = (operand or role.is_optional) and (not role.repeats or all(op.inputs[place:]))
        expect(is_complete, f"input {place}, its {role.name}, is missing")
        if operand and role.rank:
            check_rank(operand, role.rank)
    is_variadic = bool(roles and roles[-1].repeats)
    expect(is_variadic or not any(op.inputs[len(roles) :]), f"it has {len(op.inputs)} inputs, not {len(roles)}")
    expect(definition.results in (None, len(op.outputs)), f"it has {len(op.outputs)} outputs, not {definition.results}")
    for name, declared in definition.options.items():
        expect(name in op.options, f"its option {name} is missing")
        expect(_fits(op.options[name], declared), f"its option {name} has the wrong type, or an impossible value")


def _fits(value: Any, declared: Any) -> bool:
    kind = declared if isinstance(declared, type) else type(declared)
    if issubclass(kind, str | tuple):
        return isinstance(value, str) and (kind is not tuple or value in declared)
    if issubclass(kind, list):
        return isinstance(value, list | tuple) and all(_fits(item, float if kind is Reals else int) for item in value)
    if kind is float:
        return not 3.4028235e38 < abs(value) < math.inf if isinstance(value, float) else _fits(value, int)
    return isinstance(value, Integral | np.bool_) and -(2**31) <= int(value) < 2**32
