"""Makes one function of the intermediate form for each way in which a subset function is called."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..ir import Const, Function, Record, Type, Value, Variable
from .arithmetic import coerce, settle
from .builder import IrBuilder
from .expressions import Expressions, Meaning, from_python
from .source import OutsideSubset, Source, Static, SubsetError, annotated_number, annotated_results, source_of
from .statements import Statements

Python = Callable[..., Any]
Parameter = Type | Const | Static  # all but a type are fixed in the translation, and not passed at run time

_WRITTEN_FOR_SPEED = tuple(f"tinyarena_host.native.{folder}." for folder in ("variants", "targets", "runtime"))


class Translator:
    def __init__(self, overrides: Mapping[Python, Python | Function]) -> None:
        """`overrides` gives what to call instead of a function."""
        self._overrides = overrides
        self._made: dict[tuple[object, ...], Function] = {}
        self._open: list[Python] = []

    def translate(self, python: Python, parameters: Sequence[Parameter]) -> Function:
        key = (python, *(repr(each) if isinstance(each, Const) else each for each in parameters))
        if key not in self._made:
            if python in self._open:
                raise OutsideSubset(f"{python.__name__} calls itself, and the subset has no recursion")
            self._open.append(python)
            self._made[key] = self._translate(source_of(python), parameters)
            self._open.pop()
        return self._made[key]

    def call(self, out: IrBuilder, python: Python, positional: list[Meaning], named: dict[str, Meaning]) -> list[Value]:
        if not inspect.isfunction(python):
            raise OutsideSubset(f"{getattr(python, '__name__', python)}() is outside the subset")
        callee = self._overrides.get(python, python)
        arguments = _bind(out, source_of(python), positional, named)
        if not isinstance(callee, Function):
            is_inline = getattr(callee, "inline", False)
            parameters = [
                each if isinstance(each, Static) or (is_inline and isinstance(each, Const)) else each.type
                for each in arguments
            ]
            arguments = [each for each, kind in zip(arguments, parameters, strict=True) if kind is not each]
            callee = self.translate(callee, parameters)
        return _constant_results(callee) or out.call(callee, *(a for a in arguments if not isinstance(a, Static)))

    def _translate(self, source: Source, parameters: Sequence[Parameter]) -> Function:
        python = source.function
        function = Function(python.__name__, [], [], inline=getattr(python, "inline", None))
        function.for_speed = python.__module__.startswith(_WRITTEN_FOR_SPEED)
        function.generator = getattr(python, "generator", None)
        function.results = [type_ for type_ in annotated_results(source.tree.returns) if type_ is not None]
        out = IrBuilder(function)
        out.place = f"{source.file}:{source.tree.lineno}"
        try:
            scope = Expressions(self.call, source, out)
            _receive(scope, parameters)
            if function.generator is None:
                Statements(scope).function_body()
            else:
                _make_routine(function)
        except OutsideSubset as error:
            raise SubsetError(f"{out.place}: in {python.__name__}: {error}.") from None
        return function


def _bind(out: IrBuilder, source: Source, positional: list[Meaning], named: dict[str, Meaning]) -> list[Value | Static]:
    """A call's arguments, in the order and the types of the parameters."""
    try:
        given = source.signature.bind(*positional, **named).arguments
    except TypeError as error:
        raise OutsideSubset(f"{source.tree.name}: {error}") from None
    arguments: list[Value | Static] = []
    for node in (*source.tree.args.posonlyargs, *source.tree.args.args, *source.tree.args.kwonlyargs):
        meaning = given[node.arg] if node.arg in given else from_python(source.signature.parameters[node.arg].default)
        if isinstance(meaning, list):
            raise OutsideSubset("a tuple cannot be an argument. Unpack it")
        if not isinstance(meaning, Static):
            type_ = annotated_number(node.annotation)
            meaning = settle(out, meaning) if type_ is None else coerce(out, meaning, type_)
        arguments.append(meaning)
    return arguments


def _receive(scope: Expressions, parameters: Sequence[Parameter]) -> None:
    names = scope.source.signature.parameters
    if len(names) != len(parameters):
        raise OutsideSubset(f"it needs a fixed list of {len(parameters)} parameters")
    for name, parameter in zip(names, parameters, strict=True):
        if isinstance(parameter, Static):
            scope.names[name] = parameter
            continue
        value = parameter if isinstance(parameter, Const) else Variable(parameter)
        if isinstance(value, Variable):
            scope.out.function.parameters.append(value)
        local = scope.names[name] = Variable(value.type, is_mutable=True)
        scope.out.assign(local, value)


def _make_routine(function: Function) -> None:
    function.blocks.clear()
    for parameter in function.parameters:
        if isinstance(parameter.type, Record):
            parameter.type.used.update(parameter.type.fields)


def _constant_results(function: Function) -> list[Value]:
    """What a function returns, if it does nothing else and that is always the same."""
    rest = [each for each in function.instructions() if each.op not in ("move", "jump")]
    is_constant = len(rest) == 1 and all(isinstance(operand, Const) for operand in rest[0].operands)
    return list(rest[0].operands) if is_constant else []
