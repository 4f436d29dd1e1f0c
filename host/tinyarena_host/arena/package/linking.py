"""Links the device package's many small modules into the few files that a board gets.

A module becomes a file if it is `__init__`, a kernel, imported inside a function, or imported by no other, like those
that users import. Any other module is copied, as far as it is used, into each file that needs it and does not already
import a file that has it. So state and classes that must exist once belong in a module that `__init__` imports.

Constants are written out and private names are shortened, attributes too, so `getattr` cannot find those. An import
within `try` and `except ImportError` is of a file that a board may lack. A module that says `IS_TRANSIENT = True` is
dropped after use, and leaves as few names behind as it can.
"""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterable
from dataclasses import dataclass

from .minify import source_of
from .modules import KERNELS, OUTSIDE, RESIDENT, Module, Statement, Symbol, module, sources
from .naming import Function, PassingStrings, is_private, short_names, shorten_attributes, shorten_parameters
from .scopes import bound_names


@dataclass(frozen=True)
class Linked:
    source: str
    needs: frozenset[str]  # the other files that it cannot do without


@functools.cache
def _plain_modules() -> list[Module]:
    return [module(name) for name in sources() if not name.startswith(KERNELS)]


@functools.cache
def user_files() -> frozenset[str]:
    """The modules that are there for users to import."""
    imported = {symbol.module for each in _plain_modules() for symbol in [*each.imports.values(), *each.late_imports]}
    return frozenset(each.name for each in _plain_modules() if each.name not in imported or each.public)


@functools.cache
def file_names() -> frozenset[str]:
    late = {symbol.module for each in _plain_modules() for symbol in each.late_imports}
    return frozenset({RESIDENT, *user_files(), *late, *(name for name in sources() if name.startswith(KERNELS))})


@functools.cache
def homes(file: str) -> dict[str, str]:
    """For each module that this file's code uses, the file in which it finds that."""
    reached, waiting = {file}, [file]
    while waiting:
        each = module(waiting.pop())
        used = {symbol.module for symbol in (each.imports.values() if file == RESIDENT else each.uses)}
        used -= {OUTSIDE, *reached}
        reached |= used
        waiting += used - file_names()
    found = {name: name if name in file_names() else file for name in reached}
    for other in [*sorted(reached & file_names() - {file, RESIDENT}), RESIDENT] if file != RESIDENT else ():
        found |= {name: other for name, home in homes(other).items() if home == other}
    return found


@functools.cache
def _exports() -> dict[str, set[Symbol]]:
    """What other files import from each. Nothing is renamed or dropped in kernels, so their imports need no list."""
    exports: dict[str, set[Symbol]] = {file: set() for file in file_names()}
    for file in (name for name in file_names() if not name.startswith(KERNELS)):
        for name in (name for name, home in homes(file).items() if home == file):
            for symbol in module(name).uses:
                if homes(file)[symbol.module] != file:
                    exports[homes(file)[symbol.module]].add(symbol)
            for symbol in module(name).late_imports:
                exports[symbol.module].add(module(symbol.module).origin(symbol.name) if symbol.name else symbol)
    return exports


@functools.cache
def link_file(file: str) -> Linked:
    root = module(file)
    wanted = {symbol for symbol in _exports()[file] if symbol.name} | set(map(root.origin, root.public))
    own = {Symbol(file, name) for name in root.defined if file.startswith(KERNELS) or not is_private(name)}
    linker = _Linker(root, homes(file), wanted, kept=wanted | own)
    tree = linker.tree()
    if not file.startswith(KERNELS):
        keywords = frozenset(word for each in _plain_modules() for word in each.keywords)
        for node in list(ast.walk(tree)):
            if isinstance(node, Function) and (file not in user_files() or is_private(node.name)):
                shorten_parameters(node, keywords)
        shorten_attributes(tree)
    if root.literal(Symbol(file, "IS_TRANSIENT")):
        tree = PassingStrings().visit(tree)
    late = (item for each in linker.members for item in each.late_imports.items())
    needs = linker.imported_files | {symbol.module for symbol, is_optional in late if not is_optional}
    if file.startswith(KERNELS):
        needs.add(KERNELS + RESIDENT)
    return Linked(source_of(tree), frozenset(needs))


def link_script(source: str) -> ast.Module:
    """Code for a board, with its own copy of what it imports from the package at its top."""
    root = Module("script", source)
    tree = _Linker(root, None, set(), kept={Symbol(root.name, name) for name in root.defined}).tree()
    shorten_attributes(tree)
    return tree


class _Linker:
    """One file: all of `root`, and what it uses of the modules whose home it is. With no `homes`, that is all."""

    def __init__(self, root: Module, homes: dict[str, str] | None, wanted: set[Symbol], kept: set[Symbol]) -> None:
        self._root, self._homes, self._kept = root, homes, kept
        self._chosen: dict[Module, set[Statement]] = {}
        self._foreign: set[Symbol] = set()
        self._include(root, root.statements)
        for symbol in sorted(wanted):
            self._demand(symbol)
        self._names = {symbol: symbol.name or "" for symbol in kept}
        self._names |= {symbol: _imported_name(symbol) for symbol in self._foreign if symbol.module == OUTSIDE}
        if len(set(self._names.values())) < len(self._names):
            raise NameError(f"two modules that are linked into {root.name} give one name to different things")
        self._short_names = short_names()

    @property
    def members(self) -> list[Module]:
        """Each after those that it uses."""
        ordered: dict[Module, None] = {}

        def visit(member: Module, inside: frozenset[Module]) -> None:
            for other in sorted(self._chosen.keys() - inside, key=lambda other: other.name):
                if other not in ordered and any(symbol.module == other.name for symbol in member.uses):
                    visit(other, inside | {other})
            ordered[member] = None

        for member in sorted(self._chosen, key=lambda member: (member is self._root, member.name)):
            visit(member, frozenset([member, self._root]))
        return list(ordered)

    @property
    def imported_files(self) -> set[str]:
        return {self._home(symbol) for symbol in self._foreign if symbol.module != OUTSIDE}

    def _home(self, symbol: Symbol) -> str:
        return self._root.name if self._homes is None else self._homes[symbol.module]

    def _demand(self, symbol: Symbol) -> None:
        if symbol.module == self._root.name:
            return
        if symbol.module == OUTSIDE or self._home(symbol) != self._root.name:
            self._foreign.add(symbol)
            return
        owner = module(symbol.module)
        if symbol.name not in owner.defined:
            raise NameError(f"{self._root.name} uses {symbol}, which is not a function, class or variable there")
        self._include(owner, [each for each in owner.statements if symbol.name in each.defines or not each.defines])

    def _include(self, owner: Module, statements: Iterable[Statement]) -> None:
        chosen = self._chosen.setdefault(owner, set())
        for statement in statements:
            if statement not in chosen:
                chosen.add(statement)
                for symbol in statement.uses:
                    self._demand(symbol)

    def _name_of(self, symbol: Symbol) -> str:
        if symbol not in self._names:
            name = symbol.name or ""
            is_class = name[:1].isupper() and not name.isupper()  # whose name shows in messages
            if self._homes is None:  # scripts share one namespace
                name = f"{symbol.module}_{name}"
            elif not is_class or name in self._names.values():
                name = next(self._short_names)
            self._names[symbol] = name
        return self._names[symbol]

    def tree(self) -> ast.Module:
        body = [
            member.rewritten(statement.node, self._name_of)
            for member in self.members
            for statement in member.statements
            if statement in self._chosen[member]
        ]
        imports = [self._import(symbol) for symbol in sorted(self._foreign, key=str)]
        return ast.Module([*ast.parse("\n".join(imports)).body, *body], [])  # type: ignore[list-item]

    def _import(self, symbol: Symbol) -> str:
        if symbol.module == OUTSIDE:
            return symbol.name or ""
        path = ["tinyarena", *self._home(symbol).split("/"), symbol.name]
        *parents, name = (part for part in path if part and part != RESIDENT)
        dots = "." * (1 + self._root.name.count("/"))
        return f"from {dots}{'.'.join(parents[1:])} import {name} as {self._name_of(symbol)}"


def _imported_name(symbol: Symbol) -> str:
    return next(bound_names(ast.parse(symbol.name or "").body))
