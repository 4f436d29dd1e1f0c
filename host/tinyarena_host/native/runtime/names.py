"""The names by which LLVM calls the runtime's functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from . import floats, integers

GNU: dict[str, Callable[..., Any]] = {
    "__divsi3": integers.divide_i32,
    "__udivsi3": integers.divide_u32,
    "__modsi3": integers.remainder_i32,
    "__umodsi3": integers.remainder_u32,
    "__muldi3": integers.multiply_64,
    "__divdi3": integers.quotient_i64,
    "__moddi3": integers.remainder_i64,
    "__udivdi3": integers.quotient_u64,
    "__umoddi3": integers.remainder_u64,
    "__ashldi3": integers.shift_left_64,
    "__lshrdi3": integers.shift_right_u64,
    "__ashrdi3": integers.shift_right_i64,
    "__clzsi2": integers.count_leading_zeros,
    "__addsf3": floats.add,
    "__subsf3": floats.subtract,
    "__mulsf3": floats.multiply,
    "__divsf3": floats.divide,
    "sqrtf": floats.square_root,
    **dict.fromkeys(("__eqsf2", "__nesf2", "__ltsf2", "__lesf2"), floats.order_or_above),
    **dict.fromkeys(("__gtsf2", "__gesf2"), floats.order_or_below),
    "__unordsf2": floats.is_unordered,
    **dict.fromkeys(("__fixsfsi", "__fixunssfsi"), floats.to_32),
    **dict.fromkeys(("__fixsfdi", "__fixunssfdi"), floats.to_64),
    "__floatsisf": floats.from_i32,
    "__floatunsisf": floats.from_u32,
    "__floatdisf": floats.from_i64,
    "__floatundisf": floats.from_u64,
}

ARM: dict[str, Callable[..., Any]] = {
    "__aeabi_idiv": integers.divide_i32,
    "__aeabi_idivmod": integers.divide_i32,
    "__aeabi_uidiv": integers.divide_u32,
    "__aeabi_uidivmod": integers.divide_u32,
    "__aeabi_ldivmod": integers.divide_i64,
    "__aeabi_uldivmod": integers.divide_u64,
    "__aeabi_lmul": integers.multiply_64,
    "__aeabi_llsl": integers.shift_left_64,
    "__aeabi_llsr": integers.shift_right_u64,
    "__aeabi_lasr": integers.shift_right_i64,
    "__aeabi_fadd": floats.add,
    "__aeabi_fsub": floats.subtract,
    "__aeabi_fmul": floats.multiply,
    "__aeabi_fdiv": floats.divide,
    "__aeabi_fcmpeq": floats.is_equal,
    "__aeabi_fcmplt": floats.is_less,
    "__aeabi_fcmple": floats.is_at_most,
    "__aeabi_fcmpgt": floats.is_greater,
    "__aeabi_fcmpge": floats.is_at_least,
    "__aeabi_fcmpun": floats.is_unordered,
    "__aeabi_f2iz": floats.to_32,
    "__aeabi_f2uiz": floats.to_32,
    "__aeabi_f2lz": floats.to_64,
    "__aeabi_f2ulz": floats.to_64,
    "__aeabi_i2f": floats.from_i32,
    "__aeabi_ui2f": floats.from_u32,
    "__aeabi_l2f": floats.from_i64,
    "__aeabi_ul2f": floats.from_u64,
}

WITH_HIGH_MULTIPLY = dict.fromkeys(("__mulsf3", "__aeabi_fmul"), floats.multiply_at_once)
