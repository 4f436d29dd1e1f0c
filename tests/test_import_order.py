"""Each folder of the host imports only those above it, in functions and for types too."""

import ast
import graphlib
import importlib.util
import re
from pathlib import Path

import pytest

import tinyarena
import tinyarena_host

HOST = Path(tinyarena_host.__file__).parent
ARCHITECTURE = Path(__file__).parents[1] / "docs" / "architecture.md"
ORDER = [
    *("graph", "files", "program", "ops", "passes", "formats", "native", "arena", "compiler"),
    *("inputs", "project", "board", "report", "api", "cli", "pytest_plugin"),
]


def modules(root):
    """Each module's file, by its full name."""
    names = ((file, file.relative_to(root.parent).with_suffix("").parts) for file in root.rglob("*.py"))
    return {".".join(parts).removesuffix(".__init__"): file for file, parts in names}


MODULES = modules(HOST)


def imported(name, file):
    """The full names that a module imports, wherever the statement stands."""
    package = name if file.name == "__init__.py" else name.rpartition(".")[0]
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names = (f"{source}.{each.name}" for each in node.names)
            yield from (other if other in MODULES else source for other in names)


def layer(name):
    """None for the package's own front door, which stands below everything."""
    part = [*name.split("."), None][1]
    return None if part == "__main__" else part


def test_every_folder_has_its_place_in_the_order_and_in_the_docs():
    assert set(map(layer, MODULES)) - {None} == set(ORDER)
    listed = re.findall(r"^\| `(\w+)(?:/|\.py)` \|", ARCHITECTURE.read_text("utf-8"), re.MULTILINE)
    assert listed == ORDER


@pytest.mark.parametrize("folder", ORDER)
def test_imports_go_one_way(folder):
    allowed = ORDER[: ORDER.index(folder) + 1]
    wrong = [
        f"{name} imports {other}"
        for name, file in MODULES.items()
        if layer(name) == folder
        for other in imported(name, file)
        if other in MODULES and layer(other) not in allowed
    ]
    assert not wrong


def test_no_modules_import_each_other_in_a_circle():
    graph = {name: {other for other in imported(name, file) if other in MODULES} for name, file in MODULES.items()}
    order = list(graphlib.TopologicalSorter(graph).static_order())  # raises CycleError, which names the circle
    assert len(order) == len(MODULES)


def test_the_device_imports_nothing_of_the_host():
    device = modules(Path(tinyarena.__file__).parent)
    assert not [other for name, file in device.items() for other in imported(name, file) if other in MODULES]
