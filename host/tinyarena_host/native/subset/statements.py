"""Translates a function's body."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from .. import intrinsics
from ..ir import I32, Block, Const, Number, Value, Variable
from . import arithmetic
from .arithmetic import coerce, literal, settle
from .expressions import OPERATORS, Expressions, Meaning
from .source import OutsideSubset, Static, annotated_number, annotated_results, assigned_names

# A loop of so few rounds over one assignment is about as small unrolled, and much faster.
_MOST_ROUNDS_UNROLLED = 8


class Statements:
    def __init__(self, scope: Expressions) -> None:
        self._scope = scope
        self._out = scope.out
        self._loops: list[tuple[Block, Block]] = []  # where `continue` and `break` lead
        self._annotated = annotated_results(scope.source.tree.returns)
        self._has_returned = False

    def function_body(self) -> None:
        self._suite(self._scope.source.tree.body)
        if self._out.block is not None:
            self._return([])

    def _suite(self, nodes: list[ast.stmt]) -> None:
        for node in nodes:
            if self._out.block is not None:
                self._out.place = f"{self._scope.source.file}:{node.lineno}"
                self._statement(node)

    def _statement(self, node: ast.stmt) -> None:
        scope, out = self._scope, self._out
        match node:
            case ast.Pass():
                pass
            case ast.Expr(value):
                scope.meaning(value)
            case ast.Assign(targets, value):
                meaning = scope.meaning(value)
                for target in targets:
                    self._assign(target, meaning)
            case ast.AnnAssign(ast.Name(name) as target, annotation, value):
                self._declare(name, annotated_number(annotation))
                if value is not None:
                    self._assign(target, scope.meaning(value))
            case ast.AugAssign(target, operator, value) if type(operator) in OPERATORS:
                self._update(target, OPERATORS[type(operator)], value)
            case ast.If():
                self._if(node)
            case ast.While():
                self._while(node)
            case ast.For():
                self._for(node)
            case ast.Continue() | ast.Break():
                out.jump(self._loops[-1][isinstance(node, ast.Break)])
            case ast.Return(None | ast.Constant(None)):
                self._return([])
            case ast.Return(ast.expr() as value):
                self._return(scope.meaning(value))
            case ast.Assert(test):
                out.perform("require", arithmetic.truth(out, scope.value(test)))
            case _:
                raise OutsideSubset(f"`{ast.unparse(node).splitlines()[0]}` is outside the subset")

    def _declare(self, name: str, type_: Number | None) -> None:
        if type_ is not None:
            local = self._scope.names.setdefault(name, Variable(type_, is_mutable=True))
            if not isinstance(local, Variable) or local.type != type_:
                raise OutsideSubset(f"'{name}' already has another type")

    def _assign(self, target: ast.expr, meaning: Meaning) -> None:
        match target, meaning:
            case ast.Tuple(targets), list(values) if len(targets) == len(values):
                for each, value in zip(targets, values, strict=True):
                    self._assign(each, value)
            case ast.Name("_"), _:
                pass
            case ast.Name(name), Variable() | Const() as value:
                local = self._scope.names.setdefault(name, Variable(value.type, is_mutable=True))
                if isinstance(local, Static):
                    raise OutsideSubset(f"'{name}' is no variable")
                self._out.assign(local, coerce(self._out, value, local.type))
            case ast.Subscript(array_node, index_node), Variable() | Const() as value:
                array, index, type_ = self._scope.element(array_node, index_node)
                self._out.perform("store", array, index, coerce(self._out, value, type_))
            case ast.Attribute(), _:
                raise OutsideSubset("a record's fields are read-only")
            case _:
                raise OutsideSubset(f"`{ast.unparse(target)}` cannot take this value. Unpack a whole tuple at once")

    def _update(self, target: ast.expr, op: str, operand: ast.expr) -> None:
        scope, out = self._scope, self._out
        if isinstance(target, ast.Subscript):
            array, index, type_ = scope.element(target.value, target.slice)
            result = arithmetic.binary(out, op, out.emit("load", type_, array, index), scope.value(operand))
            out.perform("store", array, index, coerce(out, result, type_))
        else:
            self._assign(target, arithmetic.binary(out, op, scope.value(target), scope.value(operand)))

    def _if(self, node: ast.If) -> None:
        yes, no, join = Block(), Block(), Block()
        self._scope.test(node.test, yes, no)
        for block, suite in ((yes, node.body), (no, node.orelse)):
            self._out.enter(block)
            self._suite(suite)
            self._out.jump(join)
        self._out.enter(join)

    def _while(self, node: ast.While) -> None:
        body, again, ended, after = Block(), Block(), Block(), Block()
        self._forget_assigned(node)
        self._scope.test(node.test, body, ended)
        if self._out.enter(body) and self._round(node.body, again, after):
            self._scope.test(node.test, body, ended)
        self._end_loop(node, ended, after)

    def _for(self, node: ast.For) -> None:
        if not isinstance(node.iter, ast.Call):
            self._unroll(node, self._scope.items(node.iter))
            return
        maker = self._scope.meaning(node.iter.func)
        bounds = [self._out.snapshot(self._scope.value(each)) for each in node.iter.args]
        if maker not in (Static(range), Static(intrinsics.unrolled)) or not 1 <= len(bounds) <= 3:
            raise OutsideSubset("a `for` loop runs over range()")
        type_ = arithmetic.joint_type(*(each for each in bounds if arithmetic.integer_type(each)))
        start, end, stride = [literal(0), *bounds, literal(1)] if len(bounds) == 1 else [*bounds, literal(1)][:3]
        if isinstance(stride, Const) and not stride.value:
            raise OutsideSubset("a range's stride must not be zero")
        if isinstance(start, Const) and isinstance(end, Const) and isinstance(stride, Const):
            values = range(start.value, end.value, stride.value)
            is_tiny = len(node.body) == 1 and isinstance(node.body[0], ast.Assign | ast.AugAssign)
            if maker != Static(range) or len(values) <= (_MOST_ROUNDS_UNROLLED if is_tiny else 1):
                self._unroll(node, [Const(value, type_) for value in values])
                return
        if maker != Static(range):
            raise OutsideSubset("the bounds of unrolled() must be constants")
        self._count(node, *(coerce(self._out, each, type_) for each in (start, end, stride)))

    def _unroll(self, node: ast.For, values: Sequence[Value]) -> None:
        ended, after = Block(), Block()
        for value in values:
            self._assign(node.target, value)
            if not self._round(node.body, Block(), after):
                break
        self._out.jump(ended)
        self._end_loop(node, ended, after)

    def _count(self, node: ast.For, start: Value, end: Value, stride: Value) -> None:
        out, place = self._out, self._out.place
        body, again, ended, after = Block(), Block(), Block(), Block()
        goes_on = "gt" if isinstance(stride, Const) and stride.value < 0 else "lt"
        if not isinstance(stride, Const):
            out.perform("require", arithmetic.compare(out, "gt", stride, literal(0)))
        counter = Variable(start.type, is_mutable=True)
        out.assign(counter, start)
        out.known.pop(counter, None)
        self._forget_assigned(node)
        out.branch(arithmetic.compare(out, goes_on, start, end), body, ended)
        if out.enter(body):
            self._assign(node.target, counter)
            if self._round(node.body, again, after):
                out.place = place
                out.assign(counter, arithmetic.binary(out, "add", counter, stride))
                out.branch(arithmetic.compare(out, goes_on, counter, end), body, ended)
        self._end_loop(node, ended, after)

    def _round(self, suite: list[ast.stmt], again: Block, after: Block) -> bool:
        """Translate a loop's body, and say whether its end can be reached."""
        self._loops.append((again, after))
        self._suite(suite)
        self._loops.pop()
        self._out.jump(again)
        return self._out.enter(again)

    def _end_loop(self, node: ast.For | ast.While, ended: Block, after: Block) -> None:
        self._out.enter(ended)
        self._suite(node.orelse)
        self._out.jump(after)
        self._out.enter(after)

    def _forget_assigned(self, loop: ast.stmt) -> None:
        for name in assigned_names(loop):
            if isinstance(local := self._scope.names.get(name), Variable):
                self._out.known.pop(local, None)

    def _return(self, meaning: Meaning) -> None:
        if isinstance(meaning, Static):
            raise OutsideSubset("a function returns numbers or arrays")
        values = meaning if isinstance(meaning, list) else [meaning]
        if not values and self._annotated == [I32]:
            values = [literal(0)]  # a kernel that returns nothing means GO_ON
        if len(values) != len(self._annotated):
            raise OutsideSubset(f"the function's annotation promises {len(self._annotated)} results")
        function = self._out.function
        if not self._has_returned:
            pairs = zip(self._annotated, values, strict=True)
            function.results = [type_ or settle(self._out, value).type for type_, value in pairs]
            self._has_returned = True
        self._out.finish(*(coerce(self._out, *pair) for pair in zip(values, function.results, strict=True)))
