"""An assembler for the few Thumb instructions that the hand-scheduled inner loops use.

llvmlite can parse no assembly for a foreign CPU, and MicroPython's inline assembler lacks the DSP instructions.
"""

from __future__ import annotations

import struct
from collections.abc import Iterable, Sequence

SP, LR, PC = 13, 14, 15
EQ, NE, GE, LT, GT, LE, ALWAYS = 0, 1, 10, 11, 12, 13, 14
LSL, ASR = 0, 2

_TWO_REGISTER = {
    "ands": 0x4000,
    "eors": 0x4040,
    "asrs": 0x4100,
    "negs": 0x4240,
    "muls": 0x4340,
    "sxth": 0xB200,
    "sxtb": 0xB240,
    "mvns": 0x43C0,
}
_SHIFTS = {"lsls": 0x0000, "lsrs": 0x0800, "asrs": 0x1000}
_IMMEDIATE = {"movs": 0x2000, "cmp": 0x2800, "adds": 0x3000, "subs": 0x3800}
_THREE_REGISTER = {"adds": 0x1800, "subs": 0x1A00, "ldrsb": 0x5600}


def _mask(registers: Iterable[int]) -> int:
    listed = list(registers)
    assert listed == sorted(set(listed)), "memory order is register order"
    return sum(1 << register for register in listed)


def _low(*registers: int) -> None:
    assert max(registers) < 8, "this encoding reaches r0 to r7 only"


class Thumb1:
    """ARMv6-M. A label is a position in halfwords."""

    def __init__(self) -> None:
        self._halves: list[int] = []

    def code(self) -> bytes:
        return struct.pack(f"<{len(self._halves)}H", *self._halves)

    def here(self) -> int:
        return len(self._halves)

    def emit(self, *halves: int) -> None:
        self._halves += halves

    def unary(self, name: str, target: int, source: int) -> None:
        _low(target, source)
        self.emit(_TWO_REGISTER[name] | source << 3 | target)

    def binary(self, name: str, target: int, left: int, right: int) -> None:
        _low(target, left, right)
        self.emit(_THREE_REGISTER[name] | right << 6 | left << 3 | target)

    def shift(self, name: str, target: int, source: int, places: int) -> None:
        _low(target, source)
        assert 0 < places < 32
        self.emit(_SHIFTS[name] | places << 6 | source << 3 | target)

    def immediate(self, name: str, register: int, value: int) -> None:
        _low(register)
        assert 0 <= value < 256
        self.emit(_IMMEDIATE[name] | register << 8 | value)

    def mov(self, target: int, source: int) -> None:
        self.emit(0x4600 | (target & 8) << 4 | source << 3 | target & 7)

    def add(self, target: int, source: int) -> None:
        """Reaches every register, and leaves the flags alone."""
        self.emit(0x4400 | (target & 8) << 4 | source << 3 | target & 7)

    def cmp(self, left: int, right: int) -> None:
        self.emit((0x4280 if max(left, right) < 8 else 0x4500) | (left & 8) << 4 | right << 3 | left & 7)

    def ldr(self, target: int, base: int, offset: int) -> None:
        self._word_access(0x0800, target, base, offset)

    def store(self, source: int, base: int, offset: int) -> None:
        self._word_access(0, source, base, offset)

    def _word_access(self, load_bit: int, register: int, base: int, offset: int) -> None:
        assert offset % 4 == 0 and 0 <= offset < (1024 if base == SP else 128)
        _low(register, 0 if base == SP else base)
        self.emit(
            load_bit
            | (0x9000 | register << 8 | offset >> 2 if base == SP else 0x6000 | offset << 4 | base << 3 | register)
        )

    def ldrb(self, target: int, base: int, offset: int) -> None:
        _low(target, base)
        assert 0 <= offset < 32
        self.emit(0x7800 | offset << 6 | base << 3 | target)

    def move_by(self, register: int, amount: int) -> None:
        """In as many steps as it takes."""
        for done in range(0, abs(amount), 255):
            self.immediate("adds" if amount > 0 else "subs", register, min(abs(amount) - done, 255))

    def strb(self, source: int, base: int) -> None:
        _low(source, base)
        self.emit(0x7000 | base << 3 | source)

    def ldm(self, base: int, registers: Iterable[int]) -> None:
        """Moves `base` on."""
        self.emit(0xC800 | base << 8 | _mask(registers))

    def stm(self, base: int, registers: Iterable[int]) -> None:
        self.emit(0xC000 | base << 8 | _mask(registers))

    def push(self, registers: Iterable[int]) -> None:
        mask = _mask(registers)
        self.emit(0xB400 | mask >> 6 & 0x100 | mask & 0xFF)

    def pop(self, registers: Iterable[int]) -> None:
        mask = _mask(registers)
        self.emit(0xBC00 | mask >> 7 & 0x100 | mask & 0xFF)

    def stack_address(self, target: int, offset: int) -> None:
        _low(target)
        self.emit(0xA800 | target << 8 | offset >> 2)

    def reserve_words(self, count: int) -> None:
        self.emit(0xB080 | count)

    def drop_words(self, count: int) -> None:
        self.emit(0xB000 | count)

    def branch_back(self, condition: int, label: int) -> None:
        if condition == ALWAYS:
            assert label - self.here() - 2 >= -1024
            self.emit(0xE000 | (label - self.here() - 2) & 0x7FF)
        elif label - self.here() - 2 >= -128:
            self.emit(0xD000 | condition << 8 | (label - self.here() - 2) & 0xFF)
        else:
            self._branch_far_back(condition, label)

    def _branch_far_back(self, condition: int, label: int) -> None:
        skip = self.branch_forward(condition ^ 1)
        self.branch_back(ALWAYS, label)
        self.land(skip)

    def branch_forward(self, condition: int) -> int:
        """Returns what `land` takes."""
        self.emit(0xE000 if condition == ALWAYS else 0xD000 | condition << 8)
        return self.here() - 1

    def land(self, branch: int) -> None:
        assert 0 <= self.here() - branch - 2 < (1024 if self._halves[branch] >> 12 == ALWAYS else 128)
        self._halves[branch] |= self.here() - branch - 2


class Thumb2(Thumb1):
    """ARMv7E-M, in which every instruction reaches every register."""

    def ldr(self, target: int, base: int, offset: int) -> None:
        self.emit(0xF8D0 | base, target << 12 | offset)

    def ldr_advancing(self, target: int, base: int) -> None:
        self.load_moving((target,), base, 4)

    def load_moving(self, targets: Sequence[int], base: int, distance: int) -> None:
        """Load one word or two, and then move `base` by any distance."""
        step = distance if abs(distance) < (256, 1024)[len(targets) - 1] else 0
        if len(targets) == 1:
            self.emit(0xF850 | base, targets[0] << 12 | 0x900 | (step >= 0) << 9 | abs(step))
        else:
            self.emit(0xE870 | (step >= 0) << 7 | base, targets[0] << 12 | targets[1] << 8 | abs(step) >> 2)
        if step != distance:
            self.add_constant(base, base, distance)

    def ldr_indexed(self, target: int, base: int, index: int) -> None:
        self.emit(0xF850 | base, target << 12 | index)

    def str_indexed(self, source: int, base: int, index: int) -> None:
        self.emit(0xF840 | base, source << 12 | index)

    def store(self, source: int, base: int, offset: int) -> None:
        self.emit(0xF8C0 | base, source << 12 | offset)

    def ldrsb_advancing(self, target: int, base: int, distance: int) -> None:
        assert 0 <= distance < 256
        self.emit(0xF910 | base, target << 12 | 0xB00 | distance)

    def ldrsb(self, target: int, base: int, offset: int) -> None:
        self.emit(0xF990 | base, target << 12 | offset)

    def ldrd(self, first: int, second: int, base: int, offset: int) -> None:
        self.emit(0xE9D0 | base, first << 12 | second << 8 | offset >> 2)

    def strb_at(self, source: int, base: int) -> None:
        self.emit(0xF880 | base, source << 12)

    def str_advancing(self, source: int, base: int, distance: int = 4) -> None:
        self.emit(0xF840 | base, source << 12 | 0xB00 | distance)

    def strb_advancing(self, source: int, base: int) -> None:
        self.emit(0xF800 | base, source << 12 | 0xB01)

    def strb_indexed(self, source: int, base: int, index: int, places: int = 0) -> None:
        self.emit(0xF800 | base, source << 12 | places << 4 | index)

    def strd_advancing(self, first: int, second: int, base: int, distance: int) -> None:
        self.emit(0xE8E0 | base, first << 12 | second << 8 | distance >> 2)

    def ldm(self, base: int, registers: Iterable[int], advancing: bool = True) -> None:
        listed = list(registers)
        if len(listed) == 1:  # which LDM may not load
            self.ldr_advancing(listed[0], base)
        elif advancing and max(base, *listed) < 8:
            super().ldm(base, listed)
        else:
            self.emit(0xE890 | advancing << 5 | base, _mask(listed))

    def push(self, registers: Iterable[int]) -> None:
        self.emit(0xE92D, _mask(registers))

    def pop(self, registers: Iterable[int]) -> None:
        self.emit(0xE8BD, _mask(registers))

    def add_shifted(self, target: int, left: int, right: int, kind: int = LSL, places: int = 0) -> None:
        self.emit(0xEB00 | left, places >> 2 << 12 | target << 8 | (places & 3) << 6 | kind << 4 | right)

    def add_constant(self, target: int, source: int, value: int) -> None:
        """In as many steps as it takes."""
        while value or source != target:
            step = min(abs(value), 4095)
            opcode = 0xF200 if value >= 0 else 0xF2A0
            self.emit(opcode | step >> 11 << 10 | source, (step >> 8 & 7) << 12 | target << 8 | step & 0xFF)
            source, value = target, value - step if value > 0 else value + step

    def sub(self, target: int, left: int, right: int) -> None:
        self.emit(0xEBA0 | left, target << 8 | right)

    def bfi(self, target: int, source: int, lowest: int) -> None:
        """The low bits of `source` replace those of `target` from `lowest` up."""
        self.emit(0xF360 | source, lowest >> 2 << 12 | target << 8 | (lowest & 3) << 6 | 31)

    def lsl(self, target: int, source: int, places: int) -> None:
        self.emit(0xFA00 | source, 0xF000 | target << 8 | places)

    def sxtb16(self, target: int, source: int, odd_bytes: bool) -> None:
        self.emit(0xFA2F, 0xF080 | target << 8 | odd_bytes << 4 | source)

    def mla(self, target: int, left: int, right: int, addend: int) -> None:
        self.emit(0xFB00 | left, addend << 12 | target << 8 | right)

    def smlab(self, target: int, left: int, right: int, top_half: bool, addend: int) -> None:
        """The bottom half of `left` times one half of `right`."""
        self.emit(0xFB10 | left, addend << 12 | target << 8 | top_half << 4 | right)

    def smlad(self, target: int, left: int, right: int, addend: int) -> None:
        self.emit(0xFB20 | left, addend << 12 | target << 8 | right)

    def smmlar(self, target: int, left: int, right: int, addend: int) -> None:
        self.emit(0xFB50 | left, addend << 12 | target << 8 | 0x10 | right)

    def max_bytes(self, target: int, other: int, spare: int) -> None:
        """SSUB8 and SEL."""
        self.emit(0xFAC0 | target, 0xF000 | spare << 8 | other, 0xFAA0 | target, 0xF080 | target << 8 | other)

    def pack_halves(self, target: int, low: int, high: int, tops: bool) -> None:
        """The bottom halves of two registers, or their top halves: PKHBT or PKHTB."""
        first, second = (high, low) if tops else (low, high)
        self.emit(0xEAC0 | first, 0x4000 | target << 8 | tops << 5 | second)

    def ssat_byte(self, register: int) -> None:
        self.emit(0xF300 | register, register << 8 | 7)

    def _branch_far_back(self, condition: int, label: int) -> None:
        distance = label - self.here() - 2
        self.emit(0xF400 | condition << 6 | distance >> 11 & 0x3F, 0xA800 | distance & 0x7FF)
