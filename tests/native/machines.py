"""Runs subset functions as each CPU's machine code."""

import importlib.util
import io
import shutil

from tests.support.requirements import require
from tinyarena_host import native
from tinyarena_host.native.emulators.qemu import QemuLoader
from tinyarena_host.program.steps import Helper

BOARD_CPUS = tuple(arch for arch in native.ARCHS if arch != "armv7emdp")  # which has the code of armv7emsp
CPUS = ("host", "host-checked", *BOARD_CPUS)


def loader_for(arch):
    loader = native.find_target(arch).loader()
    if isinstance(loader, QemuLoader):
        require(shutil.which(loader.qemu.program), f"{loader.qemu.program} is missing: install {loader.qemu.package}")
    return loader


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
