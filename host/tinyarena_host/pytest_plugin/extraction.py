"""Turns a test function, with the globals that it uses, into a module for a board."""

from __future__ import annotations

import ast
import inspect
import linecache
import re
import textwrap
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

import tinyarena

from ..arena.package.minify import runtime_tree
from ..graph.errors import TinyArenaError

_SIGNS = {"Eq": "==", "NotEq": "!=", "Lt": "<", "LtE": "<=", "Gt": ">", "GtE": ">=", "In": "in", "NotIn": "not in"}
_STAND_INS = ("raises", "approx", "skip", "fail")
_LONGEST_VALUE = 200


class _ExplainAsserts(ast.NodeTransformer):
    """A failed comparison shows both sides, as it does under pytest."""

    def visit_Assert(self, node: ast.Assert) -> ast.AST | list[ast.stmt]:
        test = node.test
        if node.msg or not isinstance(test, ast.Compare) or len(test.ops) > 1:
            return node
        sign = _SIGNS.get(type(test.ops[0]).__name__)
        if sign is None:
            return node
        shown = f"repr(_left)[:{_LONGEST_VALUE}] + ' {sign} ' + repr(_right)[:{_LONGEST_VALUE}]"
        sides = f"({ast.unparse(test.left)}), ({ast.unparse(test.comparators[0])})"
        # MicroPython asks only the left side about equality, and `approx` is usually on the right.
        check = f"_left {sign} _right" + (" or _right == _left" if sign == "==" else "")
        statements = ast.parse(f"_left, _right = {sides}\nassert {check}, 'assert ' + {shown}").body
        return [ast.copy_location(statement, node) for statement in statements]


class BoardModule:
    """`source` defines the function, and `__arguments__` for it."""

    def __init__(self, function: Callable[..., Any], arguments: Mapping[str, Any]) -> None:
        self.stand_ins: dict[str, str] = {}  # the part of pytest that each of these globals is; "" for all of it
        self._module = function.__module__
        self._file = inspect.getsourcefile(function) or ""
        self._lines: list[str] = []
        self._origins: dict[int, int] = {}  # from our line numbers to the file's
        self._defined = {function.__name__}
        self._define(function, is_test=True)
        values = (f"{name!r}: {_literal(name, value)}" for name, value in arguments.items())
        self._lines.append(f"__arguments__ = {{{', '.join(values)}}}")

    @property
    def source(self) -> bytes:
        return "\n".join([*self._lines, ""]).encode()

    def explain(self, traceback: str, path: str) -> str:
        """The board's traceback, in terms of the test's own file. `path` is where the board had `source`."""

        def locate(frame: re.Match[str]) -> str:
            line = self._origins.get(int(frame[1]))
            code = linecache.getline(self._file, line).strip() if line else self._lines[int(frame[1]) - 1]
            return f'File "{self._file}", line {line or "?"}{frame[2]}\n    {code}'

        own_frames = re.sub(r'  File "<string>".*\n', "", traceback)
        return re.sub(f'File "{re.escape(path)}", line (\\d+)(.*)', locate, own_frames).rstrip()

    def _define(self, value: Any, is_test: bool = False) -> None:
        lines, first = inspect.getsourcelines(value)
        node = runtime_tree(textwrap.dedent("".join(lines))).body[0]
        if not isinstance(node, ast.FunctionDef | ast.ClassDef):
            raise TinyArenaError(f"{value.__name__} cannot run on a board. Write it with a plain `def`.")
        if is_test:
            node.decorator_list = []
        scope = vars(inspect.getmodule(value)) if inspect.isclass(value) else _scope_of(inspect.unwrap(value))
        for name in sorted(_free_names(node) & scope.keys()):
            if name not in self._defined:
                self._defined.add(name)
                self._provide(name, scope[name])
        node = _ExplainAsserts().visit(node)
        text = ast.unparse(node)
        for old, new in zip(_statements(node), _statements(ast.parse(text)), strict=True):
            self._origins[len(self._lines) + new.lineno] = first - 1 + old.lineno
        self._lines += text.split("\n")

    def _provide(self, name: str, value: Any) -> None:
        home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
        if home == "pytest" and isinstance(value, ModuleType):
            self.stand_ins[name] = ""
        elif isinstance(value, ModuleType):
            self._lines.append(f"import {home} as {name}")
        elif not callable(value):
            self._lines.append(f"{name} = {_literal(name, value)}")
        elif str(home).startswith("_pytest") and name in _STAND_INS:
            self.stand_ins[name] = name
        elif home == self._module:
            self._define(value)
            self._lines.append(f"{name} = {value.__name__}")
        elif getattr(tinyarena, public := getattr(value, "__name__", ""), None) is value:  # merged on a board
            self._lines.append(f"from tinyarena import {public} as {name}")
        else:
            self._lines.append(f"from {str(home).lstrip('_')} import {getattr(value, '__name__', name)} as {name}")


def _scope_of(function: Any) -> dict[str, Any]:
    return {**function.__globals__, **inspect.getclosurevars(function).nonlocals}


def _free_names(definition: ast.AST) -> set[str]:
    nodes = list(ast.walk(definition))
    bound = {node.arg for node in nodes if isinstance(node, ast.arg)}
    bound |= {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    bound |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    bound -= {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    return {node.id for node in nodes if isinstance(node, ast.Name)} - bound - {"__name__", "__file__"}


def _statements(tree: ast.AST) -> list[ast.stmt]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]


def _literal(name: str, value: Any) -> str:
    try:
        ast.literal_eval(repr(value))
    except (ValueError, SyntaxError):
        raise TinyArenaError(
            f"'{name}' is a {type(value).__name__}, which cannot be sent to the board. A test there takes models, and "
            "plain numbers, strings, bytes, lists, tuples and dicts: convert it, or use it in a fixture."
        ) from None
    return repr(value)
