"""Runs Xtensa machine code as a Linux program, in `qemu-xtensa`."""

from __future__ import annotations

from ...emulators.loader import ARGUMENTS, FUNCTION_OBJECT
from ...emulators.qemu import Qemu, QemuLoader
from ...link import link
from .assembler import SP, Assembler
from .backend.emission import SAVE_AREA

_FIRMWARE, _CODE, _DATA = 0x400000, 0x500004, 0x10000000
_START = 8  # of the program within the firmware
_WRITE, _EXIT, _STANDARD_OUTPUT = 13, 118, 1
_CANARIES = {register: 0x5A5A0000 + register for register in range(2, 8)}


def user_mode(core: str) -> Qemu:
    return Qemu("qemu-xtensa", "qemu-user", ("-cpu", core), elf_machine=94)


class XtensaLoader(QemuLoader):
    firmware_address, code_address, data_address = _FIRMWARE, _CODE, _DATA
    identity_address = _FIRMWARE
    start_address = _FIRMWARE + _START
    canaries = list(_CANARIES.values())

    def firmware(self, argument_count: int, report: int, end: int) -> bytes:
        """The function that stands for the firmware's conversions, and then the program."""
        identity, start, main = Assembler(()), Assembler(()), Assembler(())
        identity("entry", SP, SAVE_AREA)
        identity("retw.n")
        start.call("main", "call4")  # a frame can use CALL8 only if it has a caller
        main("entry", SP, SAVE_AREA)
        arguments = {10: _DATA + FUNCTION_OBJECT, 11: argument_count, 12: 0, 13: _DATA + ARGUMENTS}
        for register, value in (_CANARIES | arguments | {8: _CODE}).items():
            main.constant(register, value)
        main("callx8", 8)
        main.constant(8, _DATA + report)
        for index, register in enumerate([*_CANARIES, 10]):
            main("s32i", register, 8, 4 * index)
        for registers in ({2: _WRITE, 6: _STANDARD_OUTPUT, 3: _DATA, 4: end}, {2: _EXIT, 6: 0}):
            for register, value in registers.items():
                main.constant(register, value)
            main("syscall")
        first = identity.routine().ljust(_START, b"\0")
        return first + link(start.finish("start"), {"main": main.finish("main")}.get)[0]
