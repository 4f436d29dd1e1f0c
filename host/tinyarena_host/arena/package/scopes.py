"""Rewrites the names in a module's code, with regard to Python's scopes."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def bound_names(nodes: Iterable[ast.AST]) -> Iterator[str]:
    """What these statements assign, define or import in their own scope."""
    for node in nodes:
        if isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
            yield node.name
        elif isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0]
        elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            yield node.id
        elif not isinstance(node, (ast.Lambda, *_COMPREHENSIONS)):
            if isinstance(node, ast.ExceptHandler) and node.name:
                yield node.name
            yield from bound_names(ast.iter_child_nodes(node))


class GlobalRewriter(ast.NodeTransformer):
    """Replaces each global that `replace` knows. It is asked about `name.attribute` first, and then about `name`."""

    def __init__(self, replace: Callable[[str, str | None], ast.expr | None]) -> None:
        self._replace = replace
        self._locals: frozenset[str] = frozenset()  # of the enclosing functions
        self._members: frozenset[str] = frozenset()  # of the class whose body this is

    def _global(self, name: str, attribute: str | None = None) -> ast.expr | None:
        if name in self._locals or name in self._members:
            return None
        new = self._replace(name, attribute)
        if isinstance(new, ast.Name) and new.id in self._locals | self._members:
            raise NameError(f"a local hides the global {new.id}")
        return new

    def _bound(self, name: str) -> str:
        new = self._global(name)
        return new.id if isinstance(new, ast.Name) else name

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if isinstance(node.ctx, ast.Load):
            return self._global(node.id) or node
        return ast.Name(self._bound(node.id), node.ctx)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        new = self._global(node.value.id, node.attr) if isinstance(node.value, ast.Name) else None
        return new or self.generic_visit(node)

    def visit_alias(self, node: ast.alias) -> ast.alias:
        old = node.asname or node.name
        return node if (new := self._bound(old)) == old else ast.alias(node.name, new)

    def visit_Global(self, node: ast.Global) -> ast.Global:
        return ast.Global([self._bound(name) for name in node.names])

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        node.name = node.name and self._bound(node.name)
        return self.generic_visit(node)

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        node.name = self._bound(node.name)
        node.bases = [self.visit(base) for base in node.bases]
        node.decorator_list = [self.visit(decorator) for decorator in node.decorator_list]
        outer, self._members = self._members, frozenset(bound_names(node.body))
        node.body = [self.visit(statement) for statement in node.body]
        self._members = outer
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.AST:
        node.name, node.args = self._bound(node.name), self.visit(node.args)
        node.decorator_list = [self.visit(decorator) for decorator in node.decorator_list]
        declared = {name for part in ast.walk(node) if isinstance(part, ast.Global) for name in part.names}
        names = {*_parameters(node.args), *bound_names(node.body)} - declared
        node.body = self._within(names, node.body)  # type: ignore[assignment]
        return node

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        node.args = self.visit(node.args)
        (node.body,) = self._within(_parameters(node.args), [node.body])  # type: ignore[assignment]
        return node

    def _visit_comprehension(self, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp) -> ast.AST:
        first = node.generators[0]
        source, first.iter = self.visit(first.iter), ast.Constant(None)
        outer = self._locals, self._members
        self._locals, self._members = self._locals.union(bound_names(g.target for g in node.generators)), frozenset()
        self.generic_visit(node)
        (self._locals, self._members), first.iter = outer, source
        return node

    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = _visit_comprehension

    def _within(self, names: Iterable[str], nodes: Iterable[ast.AST]) -> list[ast.AST]:
        outer = self._locals, self._members
        self._locals, self._members = self._locals.union(names), frozenset()
        visited = [self.visit(node) for node in nodes]
        self._locals, self._members = outer
        return visited


def _parameters(arguments: ast.arguments) -> list[str]:
    every = [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs, arguments.vararg, arguments.kwarg]
    return [argument.arg for argument in every if argument]
