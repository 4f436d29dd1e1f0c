"""Which function translates which ONNX operator, and how it is called.

An importer takes a `Context` and the node's inputs, and returns the output or outputs. Its keyword-only parameters are
the attributes that it understands: any other is refused. An attribute with the name of an input becomes that input,
which is how ONNX has changed most operators from one opset to the next.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ....graph import Tensor
from ....graph.errors import CUT_IT_OFF, Unsupported
from ....graph.operands import check_rank, expect
from ..context import Context
from ..integers import Grid, dequantised, labelled, quantised
from ..tensors import as_constant, require_held

Ints = Sequence[int]
Floats = Sequence[float]
Texts = Sequence[str]
Subgraph = Callable[[Sequence[Tensor]], list[Tensor]]
Results = Sequence[Tensor | None]
_Function = TypeVar("_Function", bound=Callable[..., Tensor | Results])

_ATTRIBUTE_TYPES: dict[str, Any] = {"int": int, "float": float, "str": str, "Array": np.ndarray, "Subgraph": Callable}
_ITEM_TYPES = {"Ints": int, "Floats": float, "Texts": str}
_WIDER = {"int8": np.int32, "uint8": np.int32, "int16": np.int32, "uint32": np.int64}


class Takes(Enum):
    PLAIN = auto()  # numbers of a type that boards hold, without scales
    WIDE = auto()  # the same, but small integers are widened for it, and its result is narrowed again
    MOVED = auto()  # it only chooses among values, so its results keep the scale of its first input
    ANYTHING = auto()


class Importer(NamedTuple):
    function: Callable[..., Tensor | Results]
    takes: Takes
    parameters: list[inspect.Parameter]  # after the context
    ranks: list[str]


IMPORTERS: dict[str, Importer] = {}


def imports(
    *kinds: str, takes: Takes = Takes.PLAIN, ranks: str = "", passes_to: Callable[..., Any] | None = None
) -> Callable[[_Function], _Function]:
    """`ranks` are those of the first inputs, such as "4 1+". `passes_to` has further attributes as its keywords."""

    def add(function: _Function) -> _Function:
        parameters = list(inspect.signature(function).parameters.values())[1:]
        if passes_to:
            further = inspect.signature(passes_to).parameters.values()
            parameters[-1:] = [each for each in further if each.kind == each.KEYWORD_ONLY]
        IMPORTERS.update(dict.fromkeys(kinds, Importer(function, takes, parameters, ranks.split())))
        return function

    return add


def not_supported(what: str) -> Unsupported:
    return Unsupported(f"{what} is not supported", CUT_IT_OFF)


def choice(name: str, value: Any, *known: Any) -> None:
    if value not in known:
        raise not_supported(f"its {name} {value!r}")


def call(e: Context, kind: str, operands: Results, attributes: Mapping[str, Any]) -> list[Any]:
    function, takes, parameters, ranks = IMPORTERS[kind]
    operands, keywords = _arguments(parameters, list(operands), attributes)
    for x, rank in zip(filter(None, operands), ranks, strict=False):
        check_rank(x, rank)

    def run(inputs: Results) -> list[Any]:
        results = function(e, *inputs, **keywords)
        return [results] if isinstance(results, Tensor) else list(results)

    if takes == Takes.ANYTHING:
        return run(operands)
    for x in filter(None, operands):
        require_held(x.dtype)
    if takes == Takes.MOVED:
        return keeping_scale(e, run, operands)
    plain = [x and labelled(e, x, None) for x in operands]
    first = plain[0] if plain else None
    if takes == Takes.PLAIN or not first or first.dtype.name not in _WIDER:
        return run(plain)
    wide = [x and e.cast(x, _WIDER.get(x.dtype.name, x.dtype)) for x in plain]
    return [e.cast(result, first.dtype) for result in run(wide)]


def keeping_scale(e: Context, run: Callable[[list[Any]], list[Any]], operands: Results) -> list[Any]:
    """As if between a DequantizeLinear and a QuantizeLinear, so that uint8 values can stay in their int8 form."""
    first = operands[0]
    if not first or not first.quantisation:
        return run([x and labelled(e, x, None) for x in operands])
    grid = Grid.of(first)
    real = [x and (dequantised(e, labelled(e, x, grid)) if x.dtype == first.dtype else x) for x in operands]
    return [quantised(e, x, grid, first.dtype) if x and x.dtype.kind == "f" else x for x in run(real)]


def _arguments(
    parameters: list[inspect.Parameter], operands: list[Tensor | None], attributes: Mapping[str, Any]
) -> tuple[list[Tensor | None], dict[str, Any]]:
    inputs = [each for each in parameters if each.kind == each.POSITIONAL_OR_KEYWORD]
    known = {each.name: each for each in parameters if each.kind == each.KEYWORD_ONLY}
    kinds = {each.kind for each in parameters}
    while operands and operands[-1] is None:
        operands.pop()
    has_room = inspect.Parameter.VAR_POSITIONAL in kinds and all(operands[len(inputs) :])
    expect(len(operands) <= len(inputs) or has_room, f"it cannot take these {len(operands)} inputs")
    operands += [None] * (len(inputs) - len(operands))
    keywords = dict(attributes)
    for place, parameter in enumerate(inputs):
        if parameter.name in keywords:
            operands[place] = as_constant(parameter.name, _numbers(parameter.name, keywords.pop(parameter.name)))
        expect(operands[place] or parameter.default is None, f"input {place}, its {parameter.name}, is missing")
    for name, value in keywords.items():
        if name in known:
            expect(_fits(value, known[name].annotation), f"its attribute {name} has the wrong type")
        elif inspect.Parameter.VAR_KEYWORD not in kinds:
            raise not_supported(f"its attribute {name}")
    for name, parameter in known.items():
        expect(name in keywords or parameter.default is not parameter.empty, f"its attribute {name} is missing")
    return operands, keywords


def _numbers(name: str, value: Any) -> Any:
    values = np.asarray(value, np.int64 if isinstance(value, list) and not value else None)
    expect(values.dtype.kind in "if", f"its attribute {name} has the wrong type")
    return values


def _fits(value: Any, annotation: str) -> bool:
    name = annotation.removesuffix(" | None")
    if name in _ITEM_TYPES:
        return isinstance(value, list | tuple) and all(isinstance(item, _ITEM_TYPES[name]) for item in value[:1])
    return isinstance(value, _ATTRIBUTE_TYPES[name])
