"""The device package's source modules: what each defines, and what it takes from the others."""

from __future__ import annotations

import ast
import copy
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import tinyarena

from .minify import runtime_tree
from .scopes import GlobalRewriter, bound_names

RESIDENT = "__init__"
KERNELS = "kernels/"
OUTSIDE = ""  # the module of a symbol from MicroPython's own library, whose name is then its import statement

_ROOT = Path(tinyarena.__file__).parent
_ON_BOARD = "sys.implementation.name == 'micropython'"
_LITERAL_PARTS = (ast.Constant, ast.Tuple, ast.BinOp, ast.UnaryOp, ast.operator, ast.unaryop, ast.Load)
_LONGEST_LITERAL = 120  # characters; a table is better shared than copied


class Symbol(NamedTuple):
    module: str
    name: str | None  # None for the module itself


@dataclass(frozen=True)
class Statement:
    """One at a module's top level, with the constants written out."""

    node: ast.stmt
    defines: frozenset[str]
    uses: frozenset[Symbol]


@functools.cache
def sources() -> dict[str, Path]:
    """Every module's file, by its path within the package, without a suffix."""
    return {file.relative_to(_ROOT).with_suffix("").as_posix(): file for file in sorted(_ROOT.rglob("*.py"))}


@functools.cache
def module(name: str) -> Module:
    return Module(name, sources()[name].read_text("utf-8"))


class Module:
    def __init__(self, name: str, source: str) -> None:
        self.name = name
        self.imports: dict[str, Symbol] = {}  # at the top, by their names here
        self._constants: dict[str, str] = {}
        self._body: list[ast.stmt] = []
        body = runtime_tree(source).body
        assigned = list(bound_names(body))
        assigned += [
            name for node in body for part in ast.walk(node) if isinstance(part, ast.Global) for name in part.names
        ]
        for node in body:
            if isinstance(node, (ast.Import, ast.ImportFrom)):
                self.imports.update(zip(bound_names([node]), self.symbols_of(node), strict=True))
            elif not self._take_constant(node, assigned):
                self._body.append(node)
        self.defined = frozenset(bound_names(self._body))

    def _take_constant(self, node: ast.stmt, assigned: list[str]) -> bool:
        name = ast.unparse(node.targets[0]) if isinstance(node, ast.Assign) and len(node.targets) == 1 else ""
        if not isinstance(node, ast.Assign) or not name.isupper() or assigned.count(name) != 1:
            return False
        value = (
            ast.Constant(True) if ast.unparse(node.value) == _ON_BOARD else self.rewritten(node.value, lambda _: None)
        )
        if not all(isinstance(part, _LITERAL_PARTS) for part in ast.walk(value)):
            return False
        literal = repr(eval(ast.unparse(value)))  # numbers and operators only
        if len(literal) > _LONGEST_LITERAL or "inf" in literal:
            return False
        self._constants[name] = literal
        return True

    def symbols_of(self, node: ast.Import | ast.ImportFrom) -> Iterator[Symbol]:
        """One for each name that the statement imports."""
        path = getattr(node, "module", None)
        parts = path.split(".") if path else []
        if isinstance(node, ast.ImportFrom) and (node.level or parts[0] == "tinyarena"):
            parts = self.name.split("/")[: -node.level] + parts if node.level else parts[1:]
            for alias in node.names:
                inner = "/".join([*parts, alias.name])
                yield Symbol(inner, None) if inner in sources() else Symbol("/".join(parts) or RESIDENT, alias.name)
        else:
            for alias in node.names:
                alone = copy.copy(node)
                alone.names = [alias]
                yield Symbol(OUTSIDE, ast.unparse(alone))

    def origin(self, name: str) -> Symbol:
        """Where a global of this module is defined."""
        symbol = self.imports.get(name)
        if symbol and symbol.module != OUTSIDE and symbol.name:
            return module(symbol.module).origin(symbol.name)
        return symbol or Symbol(self.name, name)

    def literal(self, symbol: Symbol) -> str | None:
        if symbol.module == OUTSIDE or symbol.name is None:
            return None
        return (self if symbol.module == self.name else module(symbol.module))._constants.get(symbol.name)

    def rewritten(self, node: ast.AST, name_of: Callable[[Symbol], str | None]) -> ast.AST:
        """A copy with the constants written out, and the other globals named anew."""

        def replace(name: str, attribute: str | None) -> ast.expr | None:
            if name not in self.imports and name not in self._constants and name not in getattr(self, "defined", ()):
                return None
            symbol = self.origin(name)
            if attribute is not None:
                if symbol.name is not None:
                    return None
                symbol = module(symbol.module).origin(attribute)
            text = self.literal(symbol) or name_of(symbol)
            return ast.parse(text, mode="eval").body if text else None

        result: ast.AST = GlobalRewriter(replace).visit(ast.parse(ast.unparse(node)).body[0])
        return result.value if isinstance(node, ast.expr) and isinstance(result, ast.Expr) else result

    @cached_property
    def statements(self) -> list[Statement]:
        found = []
        for node in self._body:
            uses: set[Symbol] = set()
            self.rewritten(node, lambda symbol, uses=uses: uses.add(symbol) or "_0")  # type: ignore[misc]
            found.append(Statement(node, frozenset(bound_names([node])), frozenset(uses)))
        return found

    @cached_property
    def uses(self) -> frozenset[Symbol]:
        """What its code needs from other modules of the package, and what `__all__` passes on."""
        every = {symbol for statement in self.statements for symbol in statement.uses} | set(
            map(self.origin, self.public)
        )
        return frozenset(symbol for symbol in every if symbol.module not in (OUTSIDE, self.name))

    @cached_property
    def public(self) -> tuple[str, ...]:
        lists = (node.value for node in self._body if isinstance(node, ast.Assign) and "__all__" in bound_names([node]))
        return tuple(name for names in lists for name in ast.literal_eval(names))

    @cached_property
    def late_imports(self) -> dict[Symbol, bool]:
        """Those inside functions, and whether each is optional: in a `try` that catches ImportError."""
        nodes = [node for statement in self._body for node in ast.walk(statement)]
        guarded = {
            inner
            for node in nodes
            if isinstance(node, ast.Try) and any(h.type and ast.unparse(h.type) == "ImportError" for h in node.handlers)
            for inner in node.body
        }
        found: dict[Symbol, bool] = {}
        for node in nodes:
            for symbol in self.symbols_of(node) if isinstance(node, ast.ImportFrom) else ():
                if symbol.module != OUTSIDE:
                    found[symbol] = found.get(symbol, True) and node in guarded
        return found

    @cached_property
    def keywords(self) -> frozenset[str]:
        """The names of the keyword arguments in its calls."""
        nodes = (node for statement in self._body for node in ast.walk(statement))
        return frozenset(node.arg for node in nodes if isinstance(node, ast.keyword) and node.arg)
