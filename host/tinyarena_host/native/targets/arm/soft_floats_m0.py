"""`multiply_add` for the Cortex-M0, by the methods of `runtime/floats.py`. LLVM's code is half as long again."""

from __future__ import annotations

from ...intrinsics import assembled, inline
from ...variants.products.soft_floats import multiply_add_plainly
from .assembler import EQ, LR, NE, PC, Thumb1

_CS, _CC, _MI, _PL, _HI = 2, 3, 4, 5, 8
_OPERATIONS = {"lsls": 0x4080, "adcs": 0x4140, "orrs": 0x4300, "uxtb": 0xB2C0}
_SAVED = (4, 5, 6)
_NEARLY_HALF, _EXPONENT = 6, 12
_GAVE_UP = -1


class _Routine(Thumb1):
    """(total, left, right). It gives up on any number that is not well within the normal ones."""

    def __init__(self) -> None:
        super().__init__()
        self._exits: list[int] = []
        self.push((*_SAVED, LR))
        self._multiply()
        self._add()
        for branch in self._exits:
            self.land(branch)
        self.immediate("movs", 0, 0)
        self.unary("mvns", 0, 0)
        self.pop((*_SAVED, PC))

    def unary(self, name: str, target: int, source: int) -> None:
        if name in _OPERATIONS:
            self.emit(_OPERATIONS[name] | source << 3 | target)
        else:
            super().unary(name, target, source)

    def _require(self, register: int, least: int, count: int) -> None:
        """Takes `least` off the register."""
        self.immediate("subs", register, least)
        self.immediate("cmp", register, count)
        self._exits.append(self.branch_forward(_CS))

    def _round(self, significand: int, rest: int, base: int) -> None:
        """The last bit goes through the carry, and so decides a tie."""
        self.shift("lsrs", 2, significand, 1)
        self.unary("adcs", rest, _NEARLY_HALF)
        self.unary("adcs", significand, base)

    def _multiply(self) -> None:
        """Of r1 and r2, into r1."""
        for exponent, factor in (3, 1), (4, 2):
            self.shift("lsls", exponent, factor, 1)
            self.shift("lsrs", exponent, exponent, 24)
            self._require(exponent, 1, 254)
        self.add(3, 4)
        self._require(3, 126, 252)
        self.mov(4, 1)
        self.unary("eors", 4, 2)
        self.shift("lsrs", 4, 4, 31)
        self.shift("lsls", 4, 4, 8)
        self.add(3, 4)
        self.shift("lsls", 3, 3, 23)
        self.mov(_EXPONENT, 3)

        top = _NEARLY_HALF
        self.immediate("movs", top, 1)
        self.shift("lsls", top, top, 31)
        for low_byte, factor in (3, 1), (4, 2):
            self.unary("uxtb", low_byte, factor)
            self.shift("lsls", factor, factor, 8)
            self.unary("orrs", factor, top)
            self.shift("lsrs", factor, factor, 16)
        lost = 5
        self.mov(lost, 3)
        for product, factor in (lost, 4), (3, 2), (4, 1), (1, 2):
            self.unary("muls", product, factor)
        self.add(3, 4)
        self.shift("lsrs", 4, lost, 8)
        self.add(3, 4)
        self.unary("orrs", lost, 3)
        self.shift("lsrs", 3, 3, 8)
        self.shift("lsrs", 4, top, 8)  # one more for the exponent, if the product reaches 2
        self.binary("adds", 1, 1, 3)
        is_large = self.branch_forward(_MI)
        self.add(1, 1)
        self.immediate("movs", 4, 0)
        self.land(is_large)
        self.add(4, _EXPONENT)
        self.immediate("subs", _NEARLY_HALF, 1)
        self.unary("uxtb", lost, lost)
        self.shift("lsls", 3, 1, 24)
        self.unary("orrs", 3, lost)
        self.shift("lsrs", 1, 1, 8)
        self._round(1, 3, 4)

    def _add(self) -> None:
        """Of r0 and r1."""
        again = self.here()
        self.shift("lsls", 2, 0, 1)
        self.shift("lsls", 3, 1, 1)
        self.cmp(2, 3)
        is_swapped = self.branch_forward(_CC)
        places, rest, total, base = 2, 3, 4, 1
        self.shift("lsrs", 2, 2, 24)
        self.shift("lsrs", 3, 3, 24)
        self.binary("subs", places, 2, 3)
        self.immediate("cmp", places, 26)
        is_negligible = self.branch_forward(_HI)
        self._require(3, 24, 204)
        self.unary("mvns", 4, _NEARLY_HALF)
        self.shift("lsls", rest, 1, 8)
        self.unary("orrs", rest, 4)
        self.shift("lsrs", rest, rest, 8)
        self.unary("eors", 1, 0)
        has_one_sign = self.branch_forward(_PL)
        self.unary("negs", rest, rest)
        self.land(has_one_sign)
        self.mov(total, rest)
        self.unary("asrs", total, places)
        self.unary("negs", places, places)
        self.immediate("adds", places, 32)
        self.unary("lsls", rest, places)
        self.add(total, 0)
        self.mov(base, total)
        self.unary("eors", base, 0)
        self.shift("lsrs", base, base, 23)
        has_new_exponent = self.branch_forward(NE)
        rounding = self.here()
        self._round(total, rest, base)
        finish = self.here()
        self.mov(0, total)
        self.land(is_negligible)
        self.pop((*_SAVED, PC))

        self.land(is_swapped)
        for target, source in (4, 0), (0, 1), (1, 4):
            self.mov(target, source)
        self.branch_back(_CC, again)

        self.land(has_new_exponent)
        hidden = 2
        self.shift("lsrs", base, 0, 23)
        self.shift("lsls", base, base, 23)
        self.immediate("movs", hidden, 1)
        self.shift("lsls", hidden, hidden, 23)
        self.binary("subs", total, total, base)
        self.binary("adds", total, total, hidden)  # which carries if the significand has shrunk
        has_shrunk = self.branch_forward(_CS)
        self.shift("lsls", 0, total, 31)
        self.shift("lsrs", rest, rest, 1)
        self.unary("orrs", rest, 0)
        self.shift("lsrs", total, total, 1)
        self.branch_back(NE, rounding)

        self.land(has_shrunk)
        self.mov(0, total)
        self.unary("orrs", 0, rest)
        self.branch_back(EQ, finish)
        self.binary("subs", base, base, hidden)
        normalising = self.here()
        self.binary("subs", base, base, hidden)
        self.binary("adds", rest, rest, rest)
        self.unary("adcs", total, total)
        self.cmp(total, hidden)
        self.branch_back(_CC, normalising)
        self.branch_back(_CS, rounding)


@assembled(lambda constants, slots: _Routine().code())
def _multiply_add_normal(total: int, left: int, right: int) -> int: ...  # type: ignore[empty-body]


@inline
def multiply_add_on_m0(total: int, left: int, right: int) -> int:
    result = _multiply_add_normal(total, left, right)
    return result if result != _GAVE_UP else multiply_add_plainly(total, left, right)
