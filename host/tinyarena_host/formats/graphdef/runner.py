"""Translates one node of the top level. Functions are inlined and loops are unrolled."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...graph import Tensor
from ...graph.errors import CUT_IT_OFF, Unsupported, random_numbers
from ...graph.limits import MOST_NESTING, MOST_OPERATORS, Damaged
from ...graph.operands import expect
from ..translate.expander import Expander
from ..translate.movement import select
from ..translate.recurrent import check_time_steps, varying_loop
from .flow import follow
from .importers import IMPORTERS
from .importers.lists import stacked
from .nodes import Node, Routine

LOOPS = ("While", "StatelessWhile")
_CONDITIONS = ("If", "StatelessIf")
_CALLS = ("PartitionedCall", "StatefulPartitionedCall")
_VARIABLES = ("Variable", "VariableV2", "VarHandleOp")
_MOST_NODES_RUN = 2 * MOST_OPERATORS
_MOST_DEPTH = 2 * MOST_NESTING  # Keras wraps each level in calls

_FREEZE = "Freeze it with tensorflow.python.framework.convert_to_constants.convert_variables_to_constants_v2"


def refusal_of(node: Node, functions: Mapping[str, Routine]) -> Unsupported | None:
    """Why a node cannot be translated whatever its inputs are."""
    if node.kind in _VARIABLES:
        return Unsupported("it is a variable, so the graph is not frozen and holds no weights", _FREEZE)
    if node.kind.startswith("Random"):
        return random_numbers(f"{node.name}:0")
    if node.kind in IMPORTERS or node.kind in functions or node.kind in (*LOOPS, *_CONDITIONS, *_CALLS):
        return None
    return Unsupported("this TensorFlow operator is not supported", CUT_IT_OFF)


def translate(node: Node, functions: Mapping[str, Routine], e: Expander, inputs: list[Tensor]) -> list[Tensor]:
    return [stacked(e, result) for result in _Runner(e, functions).apply(node, inputs)]


class _InnerRefusal(Unsupported):
    """Its cause already names the node inside a loop or function."""


class _Runner:
    def __init__(self, expander: Expander, functions: Mapping[str, Routine]) -> None:
        self._expander = expander
        self._functions = functions
        self._depth = 0
        self._nodes_run = 0

    def apply(self, node: Node, inputs: list[Tensor]) -> Sequence[Tensor]:
        if refusal := refusal_of(node, self._functions):
            raise refusal
        if node.kind in LOOPS:
            condition, body = node.routines or [self._function(node.function(role)) for role in ("cond", "body")]
            return self._unroll(condition, body, inputs)
        if node.kind in _CONDITIONS:
            expect(inputs, "it has no condition")
            return self._choose(node, inputs[0], inputs[1:])
        if node.kind not in IMPORTERS:
            return self._run(self._function(node.function("f") if node.kind in _CALLS else node.kind), inputs)
        return IMPORTERS.apply(self._expander, node, inputs)

    def _function(self, name: str) -> Routine:
        if name not in self._functions:
            raise Unsupported(f"it calls the function '{name}', which the file does not hold", _FREEZE)
        return self._functions[name]

    def _run(self, routine: Routine, arguments: list[Tensor]) -> list[Tensor]:
        self._nodes_run += 1 + len(routine.order) + len(arguments)
        if self._depth >= _MOST_DEPTH or self._nodes_run > _MOST_NODES_RUN:
            raise _InnerRefusal(
                f"its loops and functions nest over {_MOST_DEPTH} deep, or unroll to over {_MOST_NODES_RUN:,} nodes",
                "Use a smaller model or a shorter sequence",
            )
        expect(len(arguments) == len(routine.parameters), "it and its function differ in their inputs")
        self._depth += 1
        results = follow(routine, arguments, self._apply_inside)
        self._depth -= 1
        if None in results:
            raise Damaged("a result lies in a branch that is never taken")
        return [result for result in results if result]

    def _apply_inside(self, node: Node, inputs: list[Tensor]) -> Sequence[Tensor]:
        try:
            return self.apply(node, inputs)
        except _InnerRefusal:
            raise
        except Unsupported as refusal:
            raise _InnerRefusal(f"at {node.kind} '{node.name}' inside it, {refusal.cause}", refusal.remedy) from None

    def _unroll(self, condition: Routine, body: Routine, variables: list[Tensor]) -> list[Tensor]:
        turns = 0
        while True:
            expect(len(condition.results) == 1, "its condition has not one result")
            (goes_on,) = self._run(condition, variables)
            if goes_on.data is None:
                raise varying_loop()
            if not goes_on.data.all():
                return variables
            turns += 1
            check_time_steps(turns)
            variables = self._run(body, variables)

    def _choose(self, node: Node, condition: Tensor, arguments: list[Tensor]) -> list[Tensor]:
        branches = [self._function(node.function(role)) for role in ("then_branch", "else_branch")]
        if condition.data is not None:
            return self._run(branches[0 if condition.data.all() else 1], arguments)
        if_true, if_false = (self._run(branch, arguments) for branch in branches)
        expect(len(if_true) == len(if_false), "its branches differ in their outputs")
        is_true = self._expander.cast(condition, bool)
        return [select(self._expander, is_true, *both) for both in zip(if_true, if_false, strict=True)]
