"""Translates one node of the top level. Functions are inlined, and the subgraphs of control flow are run through."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping, MutableMapping, Sequence
from functools import partial
from typing import Any

from ...graph import Tensor
from ...graph.errors import CUT_IT_OFF, BadOperands, Unsupported
from ...graph.limits import MOST_NESTING, MOST_OPERATORS, Damaged
from .context import Context
from .definitions import BY_DEFINITION, definition_of
from .importers import IMPORTERS
from .importers.registry import call
from .nodes import Body, Node, resolved

_MOST_NODES_RUN = 2 * MOST_OPERATORS
_MOST_DEPTH = 2 * MOST_NESTING  # PyTorch can write each module as a function
_VARYING_RESULTS = ("NonMaxSuppression", "NonZero", "Unique", "Compress")


class _InnerRefusal(Unsupported):
    """Its cause already names the node inside a subgraph or function."""


class _InnerBadOperands(_InnerRefusal, BadOperands):
    """The same, for a node whose operands do not fit."""


class Runner:
    def __init__(self, functions: Mapping[str, Body]) -> None:
        self._functions = functions
        self._depth = 0
        self._nodes_run = 0

    def refusal_of(self, node: Node) -> Unsupported | None:
        """Why a node cannot be translated whatever its inputs are."""
        if node.refusal or node.kind in IMPORTERS or node.kind in self._functions or node.kind in BY_DEFINITION:
            return node.refusal
        if node.kind in _VARYING_RESULTS:
            cuts = " ".join(f"--to-tensor {name}" for name in node.inputs[:2])
            remedy = f"Export the model without it, or stop before it with {cuts}, and do the rest in your own code"
            return Unsupported("the size of its result depends on the input's values", remedy)
        if node.kind.startswith("Random") or node.kind in ("Bernoulli", "Multinomial"):
            remedy = f"Export the model in eval() mode, or make them an input with --from-tensor {node.outputs[0]}"
            return Unsupported("random numbers are not supported", remedy)
        return Unsupported("this ONNX operator is not supported", CUT_IT_OFF)

    def start(self, e: Context, node: Node, tensors: MutableMapping[str, Tensor]) -> list[Tensor]:
        """The outputs that have names."""
        self._depth = 0
        return list(self._apply(e, node, tensors, {}).values())

    def _apply(
        self, e: Context, node: Node, tensors: MutableMapping[str, Tensor], given: Mapping[str, Any]
    ) -> dict[str, Tensor]:
        """`given` holds the attributes of the function that the node is in."""
        if refusal := self.refusal_of(node):
            raise refusal
        operands = [_look_up(tensors, name) if name else None for name in node.inputs]
        attributes = resolved(node.attributes, given)
        e.node, e.name = node, node.name
        results: Sequence[Tensor | None]
        if node.kind in IMPORTERS and node.kind not in self._functions:
            for name, value in attributes.items():
                if isinstance(value, Body):
                    attributes[name] = partial(self._run, e, value, tensors, given)
            results = call(e, node.kind, operands, attributes)
        else:
            function = self._functions.get(node.kind) or definition_of(node, operands, attributes)
            operands += [None] * (len(function.inputs) - len(operands))
            results = self._run(e, function, {}, function.defaults | attributes, operands)
        outputs: dict[str, Tensor] = {}
        for place, name in enumerate(node.outputs):
            result = results[place] if place < len(results) else None
            if name and not result:
                raise Unsupported(f"its output {place}, '{name}', is not supported", "Export the model without it")
            outputs |= {name: result} if name and result else {}
        return outputs

    def _run(
        self,
        e: Context,
        body: Body,
        around: MutableMapping[str, Any],
        given: Mapping[str, Any],
        arguments: Sequence[Tensor | None],
    ) -> list[Tensor | None]:
        self._nodes_run += 1 + len(body.nodes) + len(arguments)
        if self._depth >= _MOST_DEPTH or self._nodes_run > _MOST_NODES_RUN:
            raise _InnerRefusal(
                f"its loops and functions nest over {_MOST_DEPTH} deep, or unroll to over {_MOST_NODES_RUN:,} nodes",
                "Use a smaller model or a shorter sequence",
            )
        if len(arguments) != len(body.inputs):
            raise BadOperands(f"its subgraph or function takes {len(body.inputs)} inputs, not {len(arguments)}")
        tensors: MutableMapping[str, Any] = ChainMap(
            dict(zip(body.inputs, arguments, strict=True)), body.constants, around
        )
        caller = e.node
        self._depth += 1
        try:
            for node in body.nodes:
                tensors.update(self._apply_inside(e, node, tensors, given))
        finally:
            self._depth -= 1
            e.node, e.name = caller, caller.name
        return [tensors.get(name) for name in body.outputs]

    def _apply_inside(
        self, e: Context, node: Node, tensors: MutableMapping[str, Tensor], given: Mapping[str, Any]
    ) -> dict[str, Tensor]:
        try:
            return self._apply(e, node, tensors, given) if any(node.outputs) else {}
        except _InnerRefusal:
            raise
        except Unsupported as refusal:
            cause = f"at {node.kind} '{node.name}' inside it, {refusal.cause}"
            if isinstance(refusal, BadOperands):
                raise _InnerBadOperands(cause) from None
            raise _InnerRefusal(cause, refusal.remedy) from None


def _look_up(tensors: Mapping[str, Tensor], name: str) -> Tensor | None:
    """None for an input of a function that its caller left out."""
    if name not in tensors:
        raise Damaged(f"tensor '{name}' is read, but has no value")
    return tensors[name]
