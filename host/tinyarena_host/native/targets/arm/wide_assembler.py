"""The further Thumb-2 and FPU instructions that the layers of other types than int8 use."""

from __future__ import annotations

from .assembler import Thumb2

MI, GE, LT = 4, 10, 11

_FLOAT_OPERATIONS = {"vmla": 0xEE00, "vadd": 0xEE30}


def _load(size: int, is_signed: bool) -> int:
    return 0xF810 | (is_signed and size < 4) << 8 | size >> 1 << 5


class WideThumb(Thumb2):
    """The FPU's single registers are given by their numbers."""

    def subs_constant(self, target: int, source: int, value: int) -> None:
        assert 0 <= value < 256
        if target == source < 8:
            self.immediate("subs", target, value)
        else:
            self.emit(0xF1B0 | source, target << 8 | value)

    def mul(self, target: int, left: int, right: int) -> None:
        self.emit(0xFB00 | left, 0xF000 | target << 8 | right)

    def mls(self, target: int, left: int, right: int, minuend: int) -> None:
        self.emit(0xFB00 | left, minuend << 12 | target << 8 | 0x10 | right)

    def widen_bytes(self, target: int, source: int, odd_bytes: bool, is_signed: bool, addend: int | None) -> None:
        """SXTB16 or UXTB16, or with an addend for each half SXTAB16 or UXTAB16."""
        first = (0xFA20 if is_signed else 0xFA30) | (15 if addend is None else addend)
        self.emit(first, 0xF080 | target << 8 | odd_bytes << 4 | source)

    def negate(self, register: int) -> None:
        self.emit(0xF1C0 | register, register << 8)

    def pack_bottoms(self, target: int, lower: int, upper: int) -> None:
        self.emit(0xEAC0 | lower, 0x4000 | target << 8 | upper)

    def pack_tops(self, target: int, lower: int, upper: int) -> None:
        self.emit(0xEAC0 | upper, 0x4020 | target << 8 | lower)

    def load(
        self, target: int, base: int, size: int, is_signed: bool = False, *, advancing: bool = False, offset: int = 0
    ) -> None:
        """`size` bytes, at an offset of either sign, or moving `base` on."""
        form = 0xB00 | size if advancing else 0xC00 | -offset if offset < 0 else offset
        self.emit(_load(size, is_signed) | (not advancing and offset >= 0) << 7 | base, target << 12 | form)

    def load_indexed(self, target: int, base: int, index: int, places: int, size: int, is_signed: bool) -> None:
        self.emit(_load(size, is_signed) | base, target << 12 | places << 4 | index)

    def branch_far_forward(self, condition: int) -> int:
        """Returns what `land_far` takes."""
        self.emit(0xF000 | condition << 6, 0x8000)
        return self.here() - 1

    def land_far(self, branch: int) -> None:
        assert 0 <= self.here() - branch - 1 < 2048
        self._halves[branch] |= self.here() - branch - 1

    def _float_access(self, first: int, register: int, base: int, low_byte: int) -> None:
        self.emit(first | (register & 1) << 6 | base, register >> 1 << 12 | 0xA00 | low_byte)

    def vldr(self, target: int, base: int, offset: int) -> None:
        self._float_access(0xED90, target, base, offset >> 2)

    def vstr(self, source: int, base: int, offset: int) -> None:
        self._float_access(0xED80, source, base, offset >> 2)

    def vldm(self, base: int, first: int, count: int, advancing: bool = True) -> None:
        self._float_access(0xEC90 | advancing << 5, first, base, count)

    def vmov_twice(self, first: int, source: int) -> None:
        """A core register's bits, into two adjacent registers."""
        self.emit(0xEC40 | source, source << 12 | 0xA10 | (first & 1) << 5 | first >> 1)

    def _float_data(self, first: int, target: int, second: int, right: int) -> None:
        self.emit(first | (target & 1) << 6, target >> 1 << 12 | 0xA00 | second | (right & 1) << 5 | right >> 1)

    def float_operation(self, name: str, target: int, left: int, right: int) -> None:
        self._float_data(_FLOAT_OPERATIONS[name] | left >> 1, target, (left & 1) << 7, right)

    def replace_float_if(self, condition: int, register: int, other: int) -> None:
        """VCMP of the two, VMRS, IT and VMOV."""
        self._float_data(0xEEB4, register, 0x40, other)
        self.emit(0xEEF1, 0xFA10, 0xBF08 | condition << 4)
        self._float_data(0xEEB0, register, 0x40, other)
