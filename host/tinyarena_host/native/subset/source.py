"""A subset function's syntax tree, annotations and outer names."""

from __future__ import annotations

import ast
import builtins
import inspect
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ...graph.errors import TinyArenaError
from ..ir import F32, I32, I64, U32, U64, Number

# The subset's types are all aliases of int and float, so only their spelling tells them apart.
NUMBER_NAMES = {"int": I32, "int32": I32, "bool": I32, "uint32": U32, "int64": I64, "uint64": U64, "float32": F32}


class SubsetError(TinyArenaError):
    """A function cannot be translated. The message names the file and line."""


class OutsideSubset(Exception):
    """Raised where the line is not at hand. The function's translator adds it."""


@dataclass(frozen=True)
class Static:
    """What a name stands for if it is no value at run time: a function, a module, a tuple of constants or None."""

    thing: Any


@dataclass(frozen=True)
class Source:
    function: Callable[..., Any]
    tree: ast.FunctionDef
    file: str
    signature: inspect.Signature
    local_names: frozenset[str]

    def outer(self, name: str) -> Any:
        cells = dict(zip(self.function.__code__.co_freevars, self.function.__closure__ or (), strict=True))
        if name in cells:
            return cells[name].cell_contents
        for names in (self.function.__globals__, vars(builtins)):
            if name in names:
                return names[name]
        raise OutsideSubset(f"'{name}' is not defined")


@lru_cache(maxsize=4096)
def source_of(function: Callable[..., Any]) -> Source:
    try:
        lines, first_line = inspect.getsourcelines(function)
    except (OSError, TypeError):
        raise SubsetError(f"the source of {function!r} is missing. Install tinyarena with its .py files.") from None
    tree = ast.increment_lineno(ast.parse(textwrap.dedent("".join(lines))), first_line - 1).body[0]
    code = function.__code__
    if not isinstance(tree, ast.FunctionDef):
        raise SubsetError(f"{code.co_filename}:{first_line}: only a function made by `def` can be translated.")
    return Source(function, tree, code.co_filename, inspect.signature(function), frozenset(code.co_varnames))


@lru_cache(maxsize=4096)
def assigned_names(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}


def annotated_number(annotation: ast.expr | None) -> Number | None:
    """The type that an annotation fixes. With any other annotation, such as `Any`, the value decides."""
    match _unquoted(annotation):
        case ast.Name(name) | ast.Attribute(attr=name):
            return NUMBER_NAMES.get(name)
        case ast.BinOp(left, ast.BitOr(), ast.Constant(None)):
            return annotated_number(left)
    return None


def annotated_results(annotation: ast.expr | None) -> list[Number | None]:
    match _unquoted(annotation):
        case ast.Constant(None) | None:
            return []
        case ast.Subscript(ast.Name("tuple"), ast.Tuple(items)):
            return [annotated_number(item) for item in items]
    return [annotated_number(annotation)]


def _unquoted(annotation: ast.expr | None) -> ast.expr | None:
    if isinstance(annotation, ast.Constant) and isinstance(annotation.value, str):
        return ast.parse(annotation.value, mode="eval").body
    return annotation
