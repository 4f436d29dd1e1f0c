"""A folder for each kind of CPU. Its `cpus.py` lists `TARGETS`, and its other modules may register variants."""

from __future__ import annotations

from importlib import import_module
from pkgutil import iter_modules, walk_packages

from ...graph.errors import TinyArenaError
from .. import variants
from ..emulators.loader import EmulatedLoader
from ..target import BoardTarget, Target
from .host.cpus import CHECKED_HOST, HOST
from .host.loader import HostLoader

for _module in [*walk_packages(variants.__path__, f"{variants.__name__}."), *walk_packages(__path__, f"{__name__}.")]:
    import_module(_module.name)

TARGETS: dict[str, Target] = {
    target.name: target
    for folder in iter_modules(__path__)
    for target in import_module(f".{folder.name}.cpus", __name__).TARGETS
}
ARCHS = tuple(name for name, target in TARGETS.items() if isinstance(target, BoardTarget))


def find_target(name: str) -> Target:
    return TARGETS.get(name) or find_board_target(name)


def find_board_target(name: str) -> BoardTarget:
    if not isinstance(target := TARGETS.get(name), BoardTarget):
        raise TinyArenaError(f"there is no machine code for the CPU '{name}'. Choose from {', '.join(ARCHS)}.")
    return target


def host_loader(checked: bool = False) -> HostLoader:
    return (CHECKED_HOST if checked else HOST).loader()


def emulated_loader(arch: str) -> EmulatedLoader:
    return find_board_target(arch).loader()
