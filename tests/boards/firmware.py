"""Builds and caches the emulated boards' firmware: MicroPython 1.25's qemu port, from Debian's source package."""

import fcntl
import functools
import hashlib
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

_HERE = Path(__file__).parent
_C_FILES = ("board.c", "board.h", "soc.c")
_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")

# Memory that survives a reset, as offsets from a board's `flash_base`.
ROMFS_OFFSET = 2 << 20
ROMFS_BYTES = 1 << 20
CONTROL_OFFSET = 3 << 20
MAILBOX_OFFSET = 4 << 20
MAILBOX_BYTES = 1 << 20
MOST_HEAP_KIB = 896

_ARM_PACKAGES = {"qemu-system-arm": "qemu-system-arm", "arm-none-eabi-gcc": "gcc-arm-none-eabi libnewlib-arm-none-eabi"}
_RISCV_PACKAGES = {
    "qemu-system-riscv32": "qemu-system-misc",
    "riscv64-unknown-elf-gcc": "gcc-riscv64-unknown-elf picolibc-riscv64-unknown-elf",
}
_WRAPPED = "gc_init mp_init mp_hal_stdin_rx_chr exit f_open f_close f_unlink f_mkdir f_rename"
_M4_FLAGS = "-mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -mfloat-abi=hard"
_M0_QEMU = "qemu-system-arm -M microbit -global nrf51-soc.flash-size=1048576 -global nrf51-soc.sram-size=8388608"

_EXTRA_CONFIG = """
#define MICROPY_FATFS_ENABLE_LFN (1)
#define MICROPY_FATFS_LFN_CODE_PAGE 437
#define MICROPY_FATFS_RPATH (2)
#ifdef BOARD_MINIMAL
#undef MICROPY_EMIT_THUMB
#undef MICROPY_EMIT_INLINE_THUMB
#undef MICROPY_VFS_ROM
#undef MICROPY_VFS_ROM_IOCTL
#undef MICROPY_PY_SYS_STDIO_BUFFER
#define MICROPY_PY_SYS_STDIO_BUFFER (0)
#define MICROPY_VFS_ROM (0)
#define MICROPY_PY_BINASCII_CRC32 (0)
#define MICROPY_PY_DEFLATE (0)
#define MICROPY_PY_HASHLIB (0)
#define MICROPY_PY_UCTYPES (0)
#define MICROPY_PY_IO_IOBASE (0)
#endif
"""


@dataclass(frozen=True)
class Spec:
    arch: str | None  # of the native code that it runs
    base_board: str
    flash_base: int
    qemu: str
    flags: str = ""


SPECS = {
    "m0": Spec("armv6m", "MICROBIT", 0x20100000, _M0_QEMU, "-Wl,--wrap=uart_tx_strn"),
    "m4": Spec("armv7emsp", "MPS2_AN385", 0x21000000, "qemu-system-arm -M mps2-an386", _M4_FLAGS),
    "rv32": Spec("rv32imc", "VIRT_RV32", 0x81000000, "qemu-system-riscv32 -M virt -bios none"),
    "minimal": Spec(None, "MPS2_AN385", 0x21000000, "qemu-system-arm -M mps2-an386", _M4_FLAGS + " -DBOARD_MINIMAL"),
}


@functools.cache
def _cache() -> Path:
    """Named for the recipe, so that editing it cannot leave stale firmware in use."""
    recipe = hashlib.sha256(b"".join((_HERE / name).read_bytes() for name in ("firmware.py", *_C_FILES)))
    root = os.environ.get("TINYARENA_BOARD_CACHE", Path.home() / ".cache" / "tinyarena-boards")
    return Path(root) / recipe.hexdigest()[:12]


def missing(name: str) -> str | None:
    """Why this machine cannot run the board, or None if it can."""
    if sys.platform != "linux" or not shutil.which("apt-get"):
        return "the emulated boards need Debian or Ubuntu"
    tools = {**(_RISCV_PACKAGES if name == "rv32" else _ARM_PACKAGES), "make": "make", "xz": "xz-utils"}
    packages = [package for tool, package in tools.items() if not shutil.which(tool)]
    if not _KEYRING.exists():
        packages.append("debian-archive-keyring")
    return f"the {name} board needs: apt-get install {' '.join(packages)}" if packages else None


def image(name: str) -> Path:
    """The board's ELF file, built on first use."""
    path = _cache() / f"{name}.elf"
    if not path.exists():
        _cache().mkdir(parents=True, exist_ok=True)
        with open(_cache() / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # all builds share one source tree
            if not path.exists():
                print(f"Building the {name} board's firmware, which takes about a minute.", file=sys.stderr)
                _build(name).replace(path)
    return path


def _edit(path: Path, pattern: str, replacement: str) -> None:
    text, count = re.subn(pattern, replacement, path.read_text())
    if not count:
        raise RuntimeError(f"{path} no longer contains {pattern!r}")
    path.write_text(text)


def _mirror() -> str:
    """DEBIAN_MIRROR, or the one that this machine's apt already uses, or (as on Ubuntu) Debian's own."""
    sites = subprocess.check_output(["apt-get", "indextargets", "--format", "$(REPO_URI)"], text=True).split()
    known = (site for site in sites if site.rstrip("/").endswith("/debian"))
    return os.environ.get("DEBIAN_MIRROR") or next(known, "http://deb.debian.org/debian")


def _download() -> Path:
    """Debian 13's MicroPython source, fetched without touching the system's apt state."""
    archive = _cache().parent / "micropython-1.25.tar"
    if archive.exists():
        return archive
    apt = _cache() / "apt"
    shutil.rmtree(apt, ignore_errors=True)
    (apt / "lists" / "partial").mkdir(parents=True)
    (apt / "sources.list").write_text(f"deb-src [signed-by={_KEYRING}] {_mirror()} trixie main\n")
    options = [f"Dir::Etc::SourceList={apt}/sources.list", "Dir::Etc::SourceParts=-", f"Dir::State::Lists={apt}/lists"]
    options += [f"Dir::Cache={apt}", "APT::Sandbox::User=root"]
    command = ["apt-get", "-qq", *(f"-o{option}" for option in options)]
    for action in (["update"], ["source", "--download-only", "micropython"]):
        if subprocess.run([*command, *action], cwd=apt, stdout=subprocess.DEVNULL).returncode:
            raise RuntimeError("cannot fetch MicroPython's source: run apt-get update, or set DEBIAN_MIRROR")
    next(apt.glob("*.orig.tar.*")).replace(archive)
    shutil.rmtree(apt)
    return archive


def _source() -> Path:
    tree, staged = _cache() / "micropython", _cache() / "staged"
    if not tree.exists():
        shutil.rmtree(staged, ignore_errors=True)
        staged.mkdir()
        subprocess.run(["tar", "xf", _download(), "--strip-components=1", "-C", staged], check=True)
        _patch(staged / "ports" / "qemu")
        staged.rename(tree)
    return tree


def _patch(port: Path) -> None:
    for name in _C_FILES:
        shutil.copyfile(_HERE / name, port / name)
    config, arm, riscv = port / "mpconfigport.h", port / "mcu" / "arm", port / "mcu" / "rv32"
    thumb = (
        "#define MICROPY_EMIT_THUMB_ARMV7M (__ARM_ARCH >= 7)\n#define MICROPY_EMIT_INLINE_THUMB_FLOAT (__ARM_ARCH >= 7)"
    )
    _edit(config, r"#if !defined\(QEMU_SOC_NRF51\)", thumb + "\n#if 1")
    _edit(config, r"(MICROPY_PY_TIME|MICROPY_PY_SYS_STDIO_BUFFER|MICROPY_VFS_ROM_IOCTL)( +)\(0\)", r"\1\2(1)")
    _edit(config, "#define MP_STATE_PORT ", _EXTRA_CONFIG + r"\g<0>")
    _edit(arm / "nrf51.ld", "LENGTH = 256K", "LENGTH = 1M")
    for script in ("nrf51.ld", "mps2.ld"):
        _edit(arm / script, r"SECTIONS\s*{", "SECTIONS {\n    /DISCARD/ : { *(.ARM.exidx*) }")
    _edit(arm / "startup.c", r"extern void SysTick_Handler\(void\);", r"\g<0>\nextern void board_uart_interrupt(void);")
    _edit(arm / "startup.c", r"\(uint32_t\)&SysTick_Handler,", r"\g<0>" + " (uint32_t)&board_uart_interrupt," * 3)
    _edit(riscv / "interrupts.c", r"ASSIGN_EMPTY_MACHINE_INTERRUPT\(mtvec_mei\);", "")
    _edit(riscv / "interrupts.c", r"\bmtvec_mei\b", "board_uart_interrupt")
    # As shipped, start-up clears none of .bss, so the old heap and REPL state outlive a reset.
    _edit(riscv / "virt.ld", r"\*\(\.bss\)", "*(.sbss* .bss* COMMON)")
    _edit(riscv / "virt.ld", r"AT \(_sibss\) ", "")
    _edit(port / "Makefile", "rv32imac_zicsr", "rv32imac -misa-spec=2.2")  # the spelling GCC 12 has a libgcc for
    _edit(port / "Makefile", "\tmain.c ", "\tmain.c board.c soc.c ")
    _edit(port / "Makefile", "\tuart.c ", "\tuart.c shared/timeutils/timeutils.c ")


def _build(name: str) -> Path:
    spec, port = SPECS[name], _source() / "ports" / "qemu"
    config = (port / "boards" / spec.base_board / "mpconfigboard.mk").read_text()
    config = config.replace("-mcpu=cortex-m3 -mfloat-abi=soft", "").replace("Cortex-M3", "Cortex-M4")
    addresses = (
        f"-DFLASH_BASE={spec.flash_base:#x} -DROMFS_OFFSET={ROMFS_OFFSET} -DROMFS_BYTES={ROMFS_BYTES}"
        f" -DCONTROL_OFFSET={CONTROL_OFFSET} -DMAILBOX_OFFSET={MAILBOX_OFFSET} -DMAILBOX_BYTES={MAILBOX_BYTES}"
    )
    wraps = " ".join(f"-Wl,--wrap={function}" for function in _WRAPPED.split())
    config += f"CFLAGS += {addresses} {spec.flags} -Wno-error\nLDFLAGS += {wraps} {spec.flags}\n"
    (port / "boards" / name).mkdir(exist_ok=True)
    (port / "boards" / name / "mpconfigboard.mk").write_text(config)
    settings = [
        "FROZEN_MANIFEST=",
        "MICROPY_VFS_LFS2=1",
        "MICROPY_VFS_FAT=1",
        f"MICROPY_HEAP_SIZE={MOST_HEAP_KIB << 10}",
    ]
    command = ["make", "-s", f"-j{os.cpu_count()}", f"BOARD={name}", *settings]
    subprocess.run(command, check=True, cwd=port, stdout=subprocess.DEVNULL)
    return port / f"build-{name}" / "firmware.elf"
