"""Short names. MicroPython keeps every name and short string that it has met in RAM for good, so share a few."""

from __future__ import annotations

import ast
import functools
import itertools
import string
from collections.abc import Iterator

from .modules import KERNELS, module, sources

Function = ast.FunctionDef | ast.AsyncFunctionDef

_FIRST = ("model", "loading")  # every program has their attributes, so globals and parameters reuse those names
_PARSER = "arena_file"
_FIRMWARES_NAMES = ("__init__", "read", "fill")  # the parser's that other objects have too
_LONGEST_INTERNED = 10  # MICROPY_ALLOC_PARSE_INTERN_STRING_LEN


def is_private(name: str) -> bool:
    return name.startswith("_") and not name.endswith("__")


def short_names() -> Iterator[str]:
    """With an underscore, so that `import *` and completion at the REPL leave them out."""
    for length in itertools.count(1):
        for letters in itertools.product(string.ascii_letters, repeat=length):
            yield "_" + "".join(letters)


@functools.cache
def _attributes() -> dict[str, str]:
    """For each private attribute and method. The parser's members are all internal, and use the same names again."""
    names = sorted((name for name in sources() if not name.startswith(KERNELS)), key=lambda name: name not in _FIRST)
    others = dict.fromkeys(member for name in names if name != _PARSER for member in _members(name))
    parsers = dict.fromkeys(member for member in _members(_PARSER) if member not in _FIRMWARES_NAMES)
    shared = [*filter(is_private, others)]
    own = [member for member in parsers if member not in others]
    taken = dict(zip(shared, short_names(), strict=False))
    free = (name for name in short_names() if name not in map(taken.get, parsers))
    return taken | dict(zip(own, free, strict=False))


def _members(name: str) -> Iterator[str]:
    """The attributes that a module assigns, and its methods."""
    for node in (node for statement in module(name).statements for node in ast.walk(statement.node)):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            yield node.attr
        elif isinstance(node, ast.ClassDef):
            yield from (method.name for method in _methods(node))


def board_name(attribute: str) -> str:
    """What an attribute is called on a board."""
    return _attributes().get(attribute, attribute)


def shorten_attributes(tree: ast.Module) -> None:
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            node.attr = board_name(node.attr)
        elif isinstance(node, ast.ClassDef):
            for method in _methods(node):
                method.name = board_name(method.name)
            if (
                hidden := _names_read_by_body(node)
                & {method.name for method in _methods(node)}
                & {*_attributes().values()}
            ):
                raise NameError(f"in {node.name}, a method would hide the global {hidden.pop()}")


def _methods(node: ast.ClassDef) -> list[Function]:
    return [part for part in node.body if isinstance(part, Function)]


def _names_read_by_body(node: ast.ClassDef) -> set[str]:
    parts = [
        each
        for part in node.body
        for each in ([part.args, *part.decorator_list] if isinstance(part, Function) else [part])
    ]
    return {name.id for part in parts for name in ast.walk(part) if isinstance(name, ast.Name)}


def shorten_parameters(function: Function, keywords: frozenset[str]) -> None:
    """Those that are passed as `keywords` stay. Inner scopes are renamed along, to unused names."""
    inside = [*function.args.args, *(node for statement in function.body for node in ast.walk(statement))]
    used = {getattr(node, field, None) for node in inside for field in ("id", "arg")}
    fixed = {"self", *keywords, *(getattr(node, field, None) for node in inside for field in ("name", "asname"))}
    fixed |= {name for node in inside if isinstance(node, (ast.Global, ast.Nonlocal)) for name in node.names}
    old = [argument.arg for argument in function.args.args if argument.arg not in fixed]
    new = dict(zip(old, (name for name in short_names() if name not in used | fixed), strict=False))
    for node in inside:
        if isinstance(node, ast.Name):
            node.id = new.get(node.id, node.id)
        elif isinstance(node, ast.arg):
            node.arg = new.get(node.arg, node.arg)


class PassingStrings(ast.NodeTransformer):
    """Writes "text" as ("text",)[0]. MicroPython does not intern a constant tuple's strings."""

    def visit_Tuple(self, node: ast.Tuple) -> ast.AST:
        return node if all(isinstance(part, ast.Constant) for part in node.elts) else self.generic_visit(node)

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        if isinstance(node.value, str) and 0 < len(node.value) <= _LONGEST_INTERNED:
            return ast.Subscript(ast.Tuple([node], ast.Load()), ast.Constant(0), ast.Load())
        return node
