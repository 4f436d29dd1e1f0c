"""The bits of each Xtensa instruction that we use. Operands are numbers, in the order of the ISA manual's syntax."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum

Field = Callable[[int], int | None]  # an operand's bits in their place, or None if it does not fit

BRANCH_CONSTANTS = (-1, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 32, 64, 128, 256)
UNSIGNED_BRANCH_CONSTANTS = (32768, 65536, *BRANCH_CONSTANTS[2:])


class Option(Enum):
    """What the ESP32 and the ESP32-S3 have, but the ESP32-S2 lacks."""

    LOOPS = "zero-overhead loops"
    MAC16 = "the multiply-accumulate unit"
    FLOATS = "the floating-point unit"


@dataclass(frozen=True)
class Form:
    bits: int
    fields: Sequence[Field]
    size: int = 3
    option: Option | None = None

    def encode(self, operands: Sequence[int]) -> bytes | None:
        bits = self.bits
        for field, operand in zip(self.fields, operands, strict=True):
            placed = field(operand)
            if placed is None:
                return None
            bits |= placed
        return bits.to_bytes(self.size, "little")


def _field(values: Sequence[int], place: Callable[[int], int]) -> Field:
    return lambda value: place(value) if value in values else None


def _listed(values: Sequence[int], shift: int) -> Field:
    return _field(values, lambda value: values.index(value) << shift)


def _signed(bits: int, shift: int, unit: int = 1) -> Field:
    reach = unit << bits - 1
    return _field(range(-reach, reach, unit), lambda value: (value // unit) % (1 << bits) << shift)


_R, _S, _T = (_listed(range(16), shift) for shift in (12, 8, 4))
_MW, _MX, _MY = _listed(range(4), 12), _listed(range(2), 14), _listed(range(2, 4), 6)
_NEAR = _signed(8, 16)  # a branch's operand is its target's distance from four bytes after its own start


def _family(
    fields: Sequence[Field], shift: int, base: int, option: Option | None = None, **codes: int
) -> dict[str, Form]:
    """A trailing underscore keeps a name apart from Python's keywords; any other stands for a dot."""
    return {
        name.rstrip("_").replace("_", "."): Form(base | code << shift, fields, 3, option)
        for name, code in codes.items()
    }


def _multiplies() -> dict[str, Form]:
    """Each operand is an address register (a) or one of the unit's own (d), and gives its low or its high half."""
    sources = {
        "aa.{}": (7, [_S, _T]),
        "ad.{}": (3, [_S, _MY]),
        "da.{}": (6, [_MX, _T]),
        "dd.{}": (2, [_MX, _MY]),
        "da.{}.ldinc": (4, [_MW, _S, _MX, _T]),
        "dd.{}.ldinc": (0, [_MW, _S, _MX, _MY]),
    }
    return {
        f"{verb}.{name.format(halves)}": Form(code << 20 | action << 18 | index << 16 | 4, fields, 3, Option.MAC16)
        for name, (code, fields) in sources.items()
        for index, halves in enumerate(("ll", "hl", "lh", "hh"))
        for verb, action in (("mul", 1), ("mula", 2))
        if verb == "mula" or "ldinc" not in name
    }


FORMS: dict[str, Form] = {
    **_family([_R, _S, _T], 20, 0, and_=1, or_=2, xor=3, add=8, addx2=9, addx4=10, addx8=11, sub=12),
    **_family([_R, _S, _T], 20, 0x10000, src=8, mul16u=12, mul16s=13),
    **_family([_R, _S, _T], 20, 0x20000, mull=8, quou=12, quos=13, remu=14),
    **_family([_R, _S, _T], 20, 0x30000, min=4, max=5, minu=6, maxu=7, moveqz=8, movnez=9),
    **_family([_R, _S, _listed(range(7, 23), 4)], 20, 0x30000, sext=2, clamps=3),
    **_family([_R, _T], 8, 0x600000, neg=0, abs=1),
    **_family([_R, _T], 20, 0x10000, srl=9, sra=11),
    **_family([_S], 12, 0x400000, ssr=0, ssl=1),
    "sll": Form(0xA10000, [_R, _S]),
    "nsau": Form(0x40F000, [_T, _S]),
    "ssai": Form(0x404000, [_field(range(32), lambda n: (n & 15) << 8 | n & 16)]),
    "slli": Form(0x010000, [_R, _S, _field(range(1, 32), lambda n: (32 - n & 15) << 4 | (32 - n & 16) << 16)]),
    "srai": Form(0x210000, [_R, _T, _field(range(32), lambda n: (n & 15) << 8 | (n & 16) << 16)]),
    "srli": Form(0x410000, [_R, _T, _S]),
    "extui": Form(
        0x040000, [_R, _T, _field(range(32), lambda n: (n & 15) << 8 | (n & 16) << 12), _listed(range(1, 17), 20)]
    ),
    **_family([_T, _S, _listed(range(256), 16)], 12, 2, l8ui=0, s8i=4),
    **_family([_T, _S, _listed(range(0, 512, 2), 16)], 12, 2, l16ui=1, s16i=5, l16si=9),
    **_family([_T, _S, _listed(range(0, 1024, 4), 16)], 12, 2, l32i=2, s32i=6),
    "movi": Form(0xA002, [_T, _field(range(-2048, 2048), lambda n: (n & 255) << 16 | n & 0xF00)]),
    "addi": Form(0xC002, [_T, _S, _signed(8, 16)]),
    "addmi": Form(0xD002, [_T, _S, _signed(8, 16, unit=256)]),
    "l32r": Form(1, [_T, _listed(range(-(1 << 18), 0, 4), 8)]),  # from the next multiple of four
    **_family([_S, _T, _NEAR], 12, 7, beq=1, blt=2, bltu=3, bne=9, bge=10, bgeu=11),
    **_family([_S, _signed(12, 12)], 6, 0x16, beqz=0, bnez=1, bltz=2, bgez=3),
    **_family([_S, _listed(BRANCH_CONSTANTS, 12), _NEAR], 6, 0x26, beqi=0, bnei=1, blti=2, bgei=3),
    **_family([_S, _listed(UNSIGNED_BRANCH_CONSTANTS, 12), _NEAR], 6, 0x36, bltui=2, bgeui=3),
    "j": Form(6, [_signed(18, 6)]),
    **_family([_signed(18, 6, unit=4)], 4, 5, call4=1, call8=2),  # from the word after the one that it starts in
    "callx8": Form(0xE0, [_S]),
    "entry": Form(0x36, [_S, _listed(range(0, 1 << 15, 8), 12)]),
    "nop": Form(0x20F0, []),
    "memw": Form(0x20C0, []),
    "syscall": Form(0x5000, []),
    "l32i.n": Form(8, [_T, _S, _listed(range(0, 64, 4), 12)], 2),
    "s32i.n": Form(9, [_T, _S, _listed(range(0, 64, 4), 12)], 2),
    "add.n": Form(10, [_R, _S, _T], 2),
    "addi.n": Form(11, [_R, _S, _listed((-1, *range(1, 16)), 4)], 2),
    "movi.n": Form(12, [_S, _field(range(-32, 96), lambda n: (n & 15) << 12 | n & 0x70)], 2),
    "mov.n": Form(13, [_T, _S], 2),
    "retw.n": Form(0xF01D, [], 2),
    "nop.n": Form(0xF03D, [], 2),
    **_family([_S, _listed(range(256), 16)], 12, 0x76, Option.LOOPS, loop=8, loopnez=9),
    **_family([_T], 8, 0x030000, Option.MAC16, rsr_acclo=16, rsr_acchi=17),
    **_family([_T], 8, 0x130000, Option.MAC16, wsr_m0=32, wsr_m1=33, wsr_m2=34, wsr_m3=35),
    "ldinc": Form(0x800004, [_MW, _S], 3, Option.MAC16),
    **_multiplies(),
    **_family([_R, _S, _T], 20, 0xA0000, Option.FLOATS, add_s=0, sub_s=1, mul_s=2),
    **_family([_R, _S, _T], 20, 0xA0000, Option.FLOATS, trunc_s=9, float_s=12, ufloat_s=13, utrunc_s=14),
    **_family([_R, _S, _T], 20, 0xB0000, Option.FLOATS, oeq_s=2, olt_s=4, ole_s=6),
    **_family([_R, _S], 4, 0xFA0000, Option.FLOATS, rfr=4, wfr=5),
    **_family([_S, _NEAR], 12, 0x76, Option.FLOATS, bf=0, bt=1),
}


def fits(name: str, *operands: int) -> bool:
    return FORMS[name].encode(operands) is not None


def encode(name: str, *operands: int) -> bytes:
    """In the two-byte form, if there is one that fits."""
    code = (FORMS[f"{name}.n"].encode(operands) if f"{name}.n" in FORMS else None) or FORMS[name].encode(operands)
    if code is None:
        raise ValueError(f"Xtensa has no instruction `{name} {', '.join(map(str, operands))}`")
    return code
