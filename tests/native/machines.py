"""Runs subset functions as each CPU's machine code."""

import importlib.util
import io
import shutil

from tests.support.requirements import require
from tinyarena_host import native
from tinyarena_host.native.targets.xtensa.cpus import Xtensa
from tinyarena_host.program.steps import Helper

BOARD_CPUS = tuple(arch for arch in native.ARCHS if arch != "armv7emdp")  # which has the code of armv7emsp
CPUS = ("host", "host-checked", *BOARD_CPUS)


def loader_for(arch):
    target = native.find_target(arch)
    if isinstance(target, Xtensa):
        require(shutil.which("qemu-xtensa"), "qemu-xtensa is missing: install Debian's qemu-user")
    return target.loader()


def linked(code, loader):
    return loader.link(io.BytesIO(code), 0, len(code))


def compiled(function, typecodes, arch, loader=None):
    return linked(native.compile_helper(Helper(function, typecodes), arch).code, loader or loader_for(arch))


def module_from(text, folder, name="sample"):
    path = folder / f"{name}.py"
    path.write_text(text)
    spec = importlib.util.spec_from_file_location(name, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
