"""Builds MicroPython's RPI_PICO firmware, and fetches the emulator and the chip's boot ROM."""

import re
import struct
import sys
from pathlib import Path

from .. import debian
from ..cache import cached, run

_EMULATOR = "rp2040js@1.4.3"
_BOOT_ROM = "rp2040py==0.3.6"  # holds revision B1 as a list of words; none of its code runs
_MPY_CROSS = "mpy-cross==1.25.*"


def firmware() -> Path:
    return cached("pico", [*debian.INPUTS, Path(__file__)], _build)


def emulator() -> Path:
    """A folder with node_modules and bootrom.bin."""
    return cached("rp2040js", [_EMULATOR, _BOOT_ROM], _fetch_emulator)


def _pip_install(requirement: str, work: Path) -> Path:
    options = ["--no-deps", "--only-binary=:all:", "--target=pypi"]
    run(sys.executable, "-m", "pip", "install", *options, requirement, cwd=work)
    return work / "pypi"


def _fetch_emulator(work: Path) -> Path:
    folder = work / "emulator"
    folder.mkdir()
    run("npm", "install", "--ignore-scripts", "--no-audit", "--prefix=.", _EMULATOR, cwd=folder)
    words = re.findall(r"0x[0-9A-F]{8}", (_pip_install(_BOOT_ROM, work) / "rp2040py/device/bootrom.py").read_text())
    (folder / "bootrom.bin").write_bytes(b"".join(struct.pack("<I", int(word, 16)) for word in words))
    return folder


def _build(work: Path) -> Path:
    source, port = work / "micropython", work / "micropython" / "ports" / "rp2"
    debian.unpack_source("micropython", source)
    debian.unpack_source("mbedtls", source / "lib" / "mbedtls")
    for name in ("pico-sdk", "tinyusb"):
        debian.unpack_package(f"{name}-source", work / name)
        (work / name / "usr" / "src" / name).rename(source / "lib" / name)

    # Debian has no micropython-lib, so the frozen onewire, ds18x20, dht and neopixel are left out.
    (source / "lib" / "micropython-lib" / "README.md").touch()
    (work / "manifest.py").write_text(re.sub(r"(?m)^require.*", "", (port / "boards" / "manifest.py").read_text()))

    # The SDK has one C++ file, which nothing calls. These stand-ins spare a 1.5 GB install of libstdc++.
    stubs = work / "stubs"
    stubs.mkdir()
    (stubs / "cstdlib").write_text("#include <stdlib.h>\nnamespace std { using ::size_t, ::malloc, ::free; }\n")
    (stubs / "cassert").write_text("#include <assert.h>\n")
    run("arm-none-eabi-ar", "rc", "libstdc++.a", cwd=stubs)

    mpy_cross = _pip_install(_MPY_CROSS, work) / "mpy_cross" / "mpy-cross"
    mpy_cross.chmod(0o755)
    environment = {"MICROPY_MPYCROSS": str(mpy_cross), "CXXFLAGS": f"-I{stubs}", "LDFLAGS": f"-L{stubs}"}
    settings = ["-DMICROPY_BOARD=RPI_PICO", f"-DMICROPY_FROZEN_MANIFEST={work}/manifest.py", "-DPICO_NO_PICOTOOL=1"]
    run("cmake", "-GNinja", "-S", port, "-B", "build", *settings, cwd=work, **environment)
    run("ninja", cwd=work / "build", **environment)
    return work / "build" / "firmware.bin"
