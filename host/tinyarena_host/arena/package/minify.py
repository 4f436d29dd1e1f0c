"""Python source, made small for a board."""

from __future__ import annotations

import ast
import re

# A space beside punctuation, or else a string, which must keep its spaces.
_NEEDLESS_SPACE = re.compile(r"""(?P<text>'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")|(?<=[^\w'"]) | (?=[^\w'"])""")


class _Stripper(ast.NodeTransformer):
    """Removes what only readers and type checkers need."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_If(self, node: ast.If) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        return node.orelse if ast.unparse(node.test) == "TYPE_CHECKING" else node

    def visit_Assign(self, node: ast.Assign) -> ast.AST | None:
        return None if ast.unparse(node.targets[0]) == "TYPE_CHECKING" else node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        return node.value and ast.copy_location(ast.Assign([node.target], node.value), node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        node.annotation = None
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    visit_AsyncFunctionDef = visit_FunctionDef

    def generic_visit(self, node: ast.AST) -> ast.AST:
        super().generic_visit(node)
        if getattr(node, "body", None) == [] and not isinstance(node, ast.Module):
            setattr(node, "body", [ast.Pass()])  # noqa: B010 (only some kinds of node have one)
        return node


def runtime_tree(source: str) -> ast.Module:
    tree: ast.Module = _Stripper().visit(ast.parse(source))
    return tree


def source_of(tree: ast.Module) -> str:
    """MicroPython compiles `a, b = c, d` without allocating a tuple, but only if it has no brackets."""
    lines = ast.unparse(ast.fix_missing_locations(tree)).split("\n")
    for node in ast.walk(ast.parse("\n".join(lines))):
        if isinstance(node, ast.Assign):
            parts = [(part, ast.unparse(part)) for part in (*node.targets, node.value)]
            bare = (text[1:-1] if isinstance(part, ast.Tuple) and part.elts else text for part, text in parts)
            lines[node.lineno - 1] = " " * node.col_offset + " = ".join(bare)
    return "\n".join(lines)


def minified(tree: ast.Module) -> bytes:
    lines = ast.unparse(tree).splitlines()
    return "\n".join(_squeezed(line) for line in lines if line).encode()


def _squeezed(line: str) -> str:
    code = line.lstrip()
    return " " * ((len(line) - len(code)) // 4) + _NEEDLESS_SPACE.sub(lambda match: match["text"] or "", code)
