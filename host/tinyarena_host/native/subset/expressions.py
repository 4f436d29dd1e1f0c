"""Translates expressions."""

from __future__ import annotations

import ast
import numbers
from collections.abc import Callable
from typing import Any

from ..ir import F32, I32, RANGE_FIELDS, Block, Const, Number, Pointer, Record, Value, Variable
from . import arithmetic
from .arithmetic import coerce, literal
from .builder import IrBuilder
from .primitives import call_primitive
from .source import OutsideSubset, Source, Static

Meaning = Value | Static | list[Value]  # a list is a tuple of values; an empty one is the result of a procedure

OPERATORS: dict[type[ast.operator], str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.LShift: "shl",
    ast.RShift: "shr",
    ast.FloorDiv: "div",
    ast.Mod: "rem",
    ast.Div: "divide",
    ast.Pow: "pow",
}
_COMPARISONS = {ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}
# The low bits of these results depend only on the operands' low bits, so a wrap around them covers the operands too.
_MODULAR = ("add", "sub", "mul", "and", "or", "xor", "shl")


def from_python(thing: Any) -> Const | Static:
    if isinstance(thing, numbers.Integral):
        return literal(int(thing))
    return literal(float(thing)) if isinstance(thing, numbers.Real) else Static(thing)


class Expressions:
    def __init__(self, call: Callable[..., list[Value]], source: Source, out: IrBuilder) -> None:
        self._translate_call = call
        self.source = source
        self.out = out
        self.names: dict[str, Variable | Static] = {}

    def value(self, node: ast.expr, wrap: Number | None = None) -> Value:
        meaning = self.meaning(node, wrap)
        if not isinstance(meaning, Variable | Const):
            raise OutsideSubset(f"`{ast.unparse(node)}` is not a number, an array or a record")
        return meaning

    def meaning(self, node: ast.expr, wrap: Number | None = None) -> Meaning:
        """`wrap` is the type to which the result is about to be wrapped or rounded."""
        outer_place, self.out.place = self.out.place, f"{self.source.file}:{node.lineno}"
        meaning = self._meaning(node, wrap)
        self.out.place = outer_place
        return meaning

    def _meaning(self, node: ast.expr, wrap: Number | None) -> Meaning:
        match node:
            case ast.Constant(thing):
                return from_python(thing)
            case ast.Name(name):
                return self._name(name)
            case ast.Attribute(owner, name):
                return self._attribute(self.meaning(owner), name)
            case ast.Subscript(array, index):
                return self._subscript(array, index)
            case ast.Tuple(items):
                return [self.out.snapshot(self.value(item)) for item in items]
            case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
                return self._binary(OPERATORS[type(operator)], left, right, wrap)
            case ast.UnaryOp(operator, operand):
                return self._unary(operator, operand, wrap)
            case ast.Compare(left, [operator], [right]) if type(operator) in _COMPARISONS:
                return arithmetic.compare(self.out, _COMPARISONS[type(operator)], self.value(left), self.value(right))
            case ast.Compare():
                return self._choose(lambda yes, no: self.test(node, yes, no), lambda: literal(1), lambda: literal(0))
            case ast.BoolOp(operator, operands):
                return self._first_decisive(operands, isinstance(operator, ast.Or))
            case ast.IfExp(test, first, second):
                return self._choose(
                    lambda yes, no: self.test(test, yes, no),
                    lambda: self.value(first, wrap),
                    lambda: self.value(second, wrap),
                )
            case ast.Call():
                return self._call(node)
        raise OutsideSubset(f"`{ast.unparse(node)}` is outside the subset")

    def test(self, node: ast.expr, yes: Block, no: Block) -> None:
        """Go to one of two blocks."""
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                self.test(operand, no, yes)
            case ast.BoolOp(operator, [*firsts, last]):
                for operand in firsts:
                    undecided = Block()
                    self.test(operand, *((yes, undecided) if isinstance(operator, ast.Or) else (undecided, no)))
                    if not self.out.enter(undecided):
                        return
                self.test(last, yes, no)
            case ast.Compare(left, [ast.In() | ast.NotIn() as operator], [choices]):
                self._test_membership(left, choices, *((yes, no) if isinstance(operator, ast.In) else (no, yes)))
            case ast.Compare():
                self._test_chain(node, yes, no)
            case _:
                self.out.branch(arithmetic.truth(self.out, self.value(node)), yes, no)

    def element(self, array_node: ast.expr, index_node: ast.expr) -> tuple[Value, Value, Number]:
        """An array, an index into it, and the type of the element once read."""
        return self._element(self.value(array_node), index_node)

    def items(self, node: ast.expr) -> list[Value]:
        meaning = self.meaning(node)
        if isinstance(meaning, Static) and isinstance(meaning.thing, tuple):
            return [literal(item) for item in meaning.thing]
        if not isinstance(meaning, list):
            raise OutsideSubset(f"`{ast.unparse(node)}` is not a tuple")
        return meaning

    def _element(self, array: Meaning, index_node: ast.expr) -> tuple[Value, Value, Number]:
        if not isinstance(array, Variable) or not isinstance(array.type, Pointer):
            raise OutsideSubset("only an array can be indexed")
        index = self.value(index_node)
        if isinstance(index, Const) and index.is_literal and index.value < 0:
            raise OutsideSubset("an array has no end to count back from")
        return array, coerce(self.out, index, I32), array.type.loaded

    def _subscript(self, array_node: ast.expr, index_node: ast.expr) -> Meaning:
        owner = self.meaning(array_node)
        if isinstance(owner, Static) and isinstance(owner.thing, tuple):
            position = self.value(index_node)
            if not isinstance(position, Const) or position.value not in range(len(owner.thing)):
                raise OutsideSubset("a tuple needs a constant index within it. A table belongs in the arena")
            return from_python(owner.thing[position.value])
        array, index, type_ = self._element(owner, index_node)
        return self.out.emit("load", type_, array, index)

    def _name(self, name: str) -> Meaning:
        if name not in self.source.local_names:
            return from_python(self.source.outer(name))
        if name not in self.names:
            raise OutsideSubset(f"'{name}' has no value yet")
        local = self.names[name]
        return local if isinstance(local, Static) else self.out.read(local)

    def _attribute(self, owner: Meaning, name: str) -> Meaning:
        if isinstance(owner, Static) and hasattr(owner.thing, name):
            return from_python(getattr(owner.thing, name))
        if isinstance(owner, Variable) and isinstance(record := owner.type, Record):
            if name in record.constants:
                constant = record.constants[name]
                return Const(constant, F32 if isinstance(constant, float) else I32)
            if name in record.fields or name in RANGE_FIELDS:
                record.used.add(name)
                return self.out.emit("field", record.fields.get(name, I32), owner, detail=name)
        raise OutsideSubset(f"there is no field '{name}'")

    def _binary(self, op: str, left: ast.expr, right: ast.expr, wrap: Number | None) -> Value:
        modulus = wrap if wrap != F32 and op in _MODULAR else None
        operands = self.value(left, modulus), self.value(right, None if op == "shl" else modulus)
        return arithmetic.binary(self.out, op, *operands, F32 if wrap == F32 else modulus)

    def _unary(self, operator: ast.unaryop, operand: ast.expr, wrap: Number | None) -> Value:
        if isinstance(operator, ast.Not):
            return arithmetic.compare(self.out, "eq", self.value(operand), literal(0))
        value = self.value(operand, wrap)
        if isinstance(operator, ast.Invert):
            return arithmetic.binary(self.out, "xor", value, literal(-1), wrap)
        return arithmetic.negate(self.out, value, wrap) if isinstance(operator, ast.USub) else value

    def _test_chain(self, node: ast.Compare, yes: Block, no: Block) -> None:
        left = self.value(node.left)
        for operator, operand in zip(node.ops, node.comparators, strict=True):
            if type(operator) not in _COMPARISONS:
                raise OutsideSubset(f"`{ast.unparse(node)}` is outside the subset")
            right, holds = self.value(operand), Block()
            self.out.branch(arithmetic.compare(self.out, _COMPARISONS[type(operator)], left, right), holds, no)
            if not self.out.enter(holds):
                return
            left = right
        self.out.jump(yes)

    def _test_membership(self, node: ast.expr, choices: ast.expr, yes: Block, no: Block) -> None:
        value = self.value(node)
        for choice in self.items(choices):
            differs = Block()
            self.out.branch(arithmetic.compare(self.out, "eq", value, choice), yes, differs)
            if not self.out.enter(differs):
                return
        self.out.jump(no)

    def _first_decisive(self, operands: list[ast.expr], is_or: bool) -> Value:
        first = self.value(operands[0])
        if len(operands) == 1:
            return first

        def test(decided: Block, undecided: Block) -> None:
            targets = (decided, undecided) if is_or else (undecided, decided)
            self.out.branch(arithmetic.truth(self.out, first), *targets)

        return self._choose(test, lambda: first, lambda: self._first_decisive(operands[1:], is_or))

    def _choose(self, test: Callable[[Block, Block], None], *arms: Callable[[], Value]) -> Value:
        out, blocks, join = self.out, (Block(), Block()), Block()
        test(*blocks)
        ends = [(arm(), out.block, out.known) for block, arm in zip(blocks, arms, strict=True) if out.enter(block)]
        if len(ends) == 1:
            value, out.block, out.known = ends[0]
            return value
        values = [value for value, _, _ in ends]
        type_ = arithmetic.joint_type(*values) if isinstance(values[0].type, Number) else values[0].type
        result = Variable(type_, is_mutable=True)
        for value, out.block, out.known in ends:
            out.assign(result, coerce(out, value, type_))
            out.jump(join)
        out.enter(join)
        return out.read(result)

    def _call(self, node: ast.Call) -> Meaning:
        callee = self.meaning(node.func)
        if not isinstance(callee, Static) or not callable(callee.thing):
            raise OutsideSubset(f"`{ast.unparse(node.func)}` is not a function")
        results = call_primitive(self, callee.thing, node)
        if results is None:
            named = {keyword.arg or "": self.meaning(keyword.value) for keyword in node.keywords}
            results = self._translate_call(self.out, callee.thing, [self.meaning(each) for each in node.args], named)
        return results[0] if len(results) == 1 else results
