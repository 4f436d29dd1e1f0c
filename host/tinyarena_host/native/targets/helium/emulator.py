"""Runs Helium code on QEMU's MPS3 board. Unicorn has no Cortex-M55, and QEMU 7's user mode cannot start one."""

from __future__ import annotations

import struct

from ...emulators.loader import ARGUMENTS, FUNCTION_OBJECT
from ...emulators.qemu import Qemu, QemuLoader

_THUMB = 1
_STACK_TOP = 0x20001000  # 4 KiB, less than any board's; there is no memory below
_VECTORS = 16
_CPACR, _FULL_ACCESS = 0xE000ED88, 0xF << 20
_CONSOLE, _FOR_WRITING, _NORMAL_EXIT = b":tt\0", 4, 0x20026  # in Arm's semihosting, which BKPT 0xAB calls

# It follows the vectors, and the words that it loads follow it.
_IDENTITY = (0x4770,)  # bx lr
_START = (
    *(0xA00A, 0xC806, 0x6011),  # enable the vector unit: adr r0, words; ldm r0!, {r1, r2}; str r1, [r2]
    *(0xE890, 0x1FFF, 0x47E0),  # ldm r0, {r0-r12}; blx r12
    *(0x4916, 0xE8A1, 0x0FF0, 0x6008),  # ldr r1, report; stm r1!, {r4-r11}; str r0, [r1]
    *(0x2001, 0xA114, 0xBEAB),  # movs r0, #SYS_OPEN; adr r1, open; bkpt
    *(0xA116, 0x6008, 0x2005, 0xBEAB),  # adr r1, write; str r0, [r1]; movs r0, #SYS_WRITE; bkpt
)
_EXIT = (0x2018, 0x4917, 0xBEAB, 0xBF00)  # where a fault leads too: movs r0, #SYS_EXIT; ldr r1, reason; bkpt; nop

MPS3 = Qemu(
    "qemu-system-arm",
    "qemu-system-arm",
    ("-M", "mps3-an547", "-nodefaults", "-display", "none", "-nic", "none", "-semihosting", "-kernel"),
    elf_machine=40,
    listing="op",  # its disassembler does not know Helium
)


class HeliumLoader(QemuLoader):
    firmware_address, code_address, data_address = 0, 0x01000004, 0x60000000
    identity_address = 4 * _VECTORS | _THUMB
    start_address = identity_address + 2 * len(_IDENTITY)
    canaries = [0x5A5A0000 + register for register in range(4, 12)]

    def firmware(self, argument_count: int, report: int, end: int) -> bytes:
        data, program = self.data_address, (*_IDENTITY, *_START, *_EXIT)
        vectors = [_STACK_TOP, self.start_address, *[self.start_address + 2 * len(_START)] * (_VECTORS - 2)]
        call = (data + FUNCTION_OBJECT, argument_count, 0, data + ARGUMENTS, *self.canaries, self.code_address | _THUMB)
        words = [_FULL_ACCESS, _CPACR, *call, data + report]
        console = 4 * _VECTORS + 2 * len(program) + 4 * (len(words) + 7)
        words += [console, _FOR_WRITING, len(_CONSOLE) - 1, 0, data, end, _NORMAL_EXIT]
        return struct.pack(f"<{_VECTORS}I{len(program)}H{len(words)}I", *vectors, *program, *words) + _CONSOLE
