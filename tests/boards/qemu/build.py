"""Builds MicroPython's qemu port, with board.c and soc.c added."""

import os
import re
import shutil
from pathlib import Path

from .. import debian
from ..cache import cached, run
from ..specs import MOST_HEAP_KIB, SPECS
from . import m55, old

_HERE = Path(__file__).parent
_C_FILES = (_HERE.parent / "board.c", _HERE.parent / "board.h", _HERE / "soc.c")
_EDITS = {"old": old.EDITS, "m55": m55.EDITS}
_WRAPPED = "gc_init mp_init mp_hal_stdin_rx_chr exit f_open f_close f_unlink f_mkdir f_rename"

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


def firmware(name: str) -> Path:
    spec, edits = SPECS[name], _EDITS.get(name, [])
    inputs = [*debian.INPUTS, Path(__file__), *_C_FILES, spec.base_board, spec.flags, spec.defines(), repr(edits)]
    return cached(name, inputs, lambda work: _build(name, edits, work))


def _edit(path: Path, pattern: str, replacement: str) -> None:
    text, count = re.subn(pattern, replacement, path.read_text())
    if not count:
        raise RuntimeError(f"{path} no longer contains {pattern!r}")
    path.write_text(text)


def _patch(port: Path) -> None:
    for path in _C_FILES:
        shutil.copy(path, port)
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


def _build(name: str, edits: list[tuple[str, str, str]], work: Path) -> Path:
    spec, port = SPECS[name], work / "ports" / "qemu"
    debian.unpack_source("micropython", work)
    _patch(port)
    for path, pattern, replacement in edits:
        _edit(work / path, pattern, replacement)
    config = (port / "boards" / spec.base_board / "mpconfigboard.mk").read_text()
    config = config.replace("-mcpu=cortex-m3 -mfloat-abi=soft", "").replace("Cortex-M3", "Cortex-M4")
    wraps = " ".join(f"-Wl,--wrap={function}" for function in _WRAPPED.split())
    config += f"CFLAGS += {spec.defines()} {spec.flags} -Wno-error\nLDFLAGS += {wraps} {spec.flags}\n"
    (port / "boards" / name).mkdir(exist_ok=True)
    (port / "boards" / name / "mpconfigboard.mk").write_text(config)
    settings = [
        "FROZEN_MANIFEST=",
        "MICROPY_VFS_LFS2=1",
        "MICROPY_VFS_FAT=1",
        f"MICROPY_HEAP_SIZE={MOST_HEAP_KIB << 10}",
    ]
    run("make", "-s", f"-j{os.cpu_count()}", f"BOARD={name}", *settings, cwd=port)
    return port / f"build-{name}" / "firmware.elf"
