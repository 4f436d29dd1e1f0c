"""An assembler for the few RV32IMC instructions that the hand-scheduled inner loops use."""

from __future__ import annotations

from collections.abc import Sequence

ZERO, RA, SP = 0, 1, 2
ARGUMENTS = (10, 11, 12, 13)
FREE = (5, 6, 7, 14, 15, 16, 17, 28, 29, 30, 31)  # that a routine of four arguments may overwrite
SAVED = (8, 9, *range(18, 28))

_REGISTER = {"add": (0, 0), "sub": (0, 32), "sra": (5, 32), "mul": (0, 1), "mulh": (1, 1)}
_IMMEDIATE = {"addi": (0x13, 0), "xori": (0x13, 4), "slli": (0x13, 1), "srli": (0x13, 5), "lb": (3, 0), "lw": (3, 2)}
_STORES = {"sb": 0, "sw": 2}
_BRANCHES = {"beq": 0, "bne": 1, "blt": 4, "bge": 5, "bltu": 6}


class RiscV:
    """A label is a position in bytes."""

    def __init__(self) -> None:
        self._bytes = bytearray()

    def code(self) -> bytes:
        return bytes(self._bytes)

    def here(self) -> int:
        return len(self._bytes)

    def _emit(self, word: int, size: int = 4) -> None:
        self._bytes += word.to_bytes(size, "little")

    def binary(self, name: str, target: int, left: int, right: int) -> None:
        if name == "add" and target == left and right != ZERO:
            self._emit(0x9002 | target << 7 | right << 2, 2)
        else:
            function, extension = _REGISTER[name]
            self._emit(extension << 25 | right << 20 | left << 15 | function << 12 | target << 7 | 0x33)

    def immediate(self, name: str, target: int, source: int, value: int) -> None:
        """Also loads, from `value(source)`."""
        if name == "srai":
            name, value = "srli", value | 0x400
        assert -2048 <= value < 2048
        opcode, function = _IMMEDIATE[name]
        self._emit((value & 0xFFF) << 20 | source << 15 | function << 12 | target << 7 | opcode)

    def move(self, target: int, source: int) -> None:
        self.immediate("addi", target, source, 0)

    def constant(self, target: int, value: int) -> None:
        self._emit(value + 0x800 & 0xFFFFF000 | target << 7 | 0x37)
        self.immediate("addi", target, target, (value + 0x800 & 0xFFF) - 0x800)

    def store(self, name: str, source: int, base: int, offset: int = 0) -> None:
        self._emit(offset >> 5 << 25 | source << 20 | base << 15 | _STORES[name] << 12 | (offset & 31) << 7 | 0x23)

    def branch(self, name: str, left: int, right: int, label: int | None = None) -> int:
        """Without a label it goes forward, to where `land` is called with the result."""
        at = self.here()
        self._emit(right << 20 | left << 15 | _BRANCHES[name] << 12 | 0x63)
        if label is not None:
            self._aim(at, label)
        return at

    def land(self, branch: int) -> None:
        self._aim(branch, self.here())

    def _aim(self, at: int, label: int) -> None:
        distance = label - at
        assert -4096 <= distance < 4096
        bits = (distance >> 12 & 1) << 31 | (distance >> 5 & 63) << 25 | (distance & 30 | distance >> 11 & 1) << 7
        word = int.from_bytes(self._bytes[at : at + 4], "little") | bits
        self._bytes[at : at + 4] = word.to_bytes(4, "little")

    def enter(self, saved: Sequence[int]) -> None:
        self.immediate("addi", SP, SP, -_frame_bytes(saved))
        for index, register in enumerate(saved):
            self._emit(0xC002 | index << 9 | register << 2, 2)  # C.SWSP

    def leave(self, saved: Sequence[int]) -> bytes:
        for index, register in enumerate(saved):
            self._emit(0x4002 | index >> 3 << 12 | register << 7 | (index & 7) << 4, 2)  # C.LWSP
        self.immediate("addi", SP, SP, _frame_bytes(saved))
        self._emit(0x8002 | RA << 7, 2)  # C.JR
        return self.code()


def _frame_bytes(saved: Sequence[int]) -> int:
    return -(-len(saved) // 4) * 16
