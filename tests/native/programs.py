"""Seeded random programs in the kernel subset, with CPython as their oracle."""

import random

HEADER = """
from tinyarena.kernels.subset import *

def mix(first: int, second: int64) -> tuple[int64, int]:
    if first & 1:
        return wrap_i64(second * 3), first >> 1
    return first, wrap_i32(second)

def many(a: int, b: int64, c: uint32, d: float32, e: int, f: uint64, g: int) -> uint64:
    return wrap_u64(a + b + c + e * f - g + (d > 1.0))
"""
TYPES = ("int32", "uint32", "int64", "uint64")
WRAPS = dict(zip(TYPES, ("wrap_i32", "wrap_u32", "wrap_i64", "wrap_u64"), strict=True))
ARRAYS = {"i8": "b", "u8": "B", "i16": "h", "u16": "H", "i32": "i", "u32": "I", "i64": "q", "f": "f"}
TYPECODES = "".join(ARRAYS.values()) + "Qf-"
LENGTH = 8
_LOCALS = {type_: [f"{type_[0]}{type_[-2]}_{index}" for index in range(3)] for type_ in TYPES}
_FLOATS = ["x0", "x1", "x2"]
OUTPUTS = 3 * len(TYPES)
_LITERALS = (0, 1, 2, 3, 7, 31, 32, 100, 127, 128, 255, 256, 2047, 2048, 0xFFFF, 0x10000, 0x12345678, 0x7FFFFFFF)


class Writer:
    """`risk` is the share of operations that may overflow. At zero, every program is valid on every input."""

    def __init__(self, seed, risk=0.0):
        self.random = random.Random(seed)
        self.risk = risk
        self.counters = []

    def function(self, statements=10):
        lines = [f"def program({', '.join(ARRAYS)}, out, floats, n: int) -> int:"]
        for type_, names in _LOCALS.items():
            for index, name in enumerate(names):
                start = self.pick(f"i64[{index}]", f"i32[{index}]", f"i8[{index}]", str(self.pick(*_LITERALS)))
                lines.append(f"    {name}: {type_} = {WRAPS[type_]}({start})")
        lines += [f"    {name} = f[{index}]" for index, name in enumerate(_FLOATS)]
        lines += self.suite(statements, 1)
        lines += [f"    out[{index}] = wrap_u64({name})" for index, name in enumerate(sum(_LOCALS.values(), []))]
        lines += [f"    floats[{index}] = {name}" for index, name in enumerate(_FLOATS)]
        return HEADER + "\n".join([*lines, f"    return wrap_i16({self.integer('int32', 2)})", ""])

    def pick(self, *choices):
        return self.random.choice(choices)

    def suite(self, count, depth):
        return ["    " * (depth > 0) + line for _ in range(count) for line in self.statement(depth)]

    def statement(self, depth):
        type_ = self.pick(*TYPES, "int32", "int32")
        name, other = self.random.sample(_LOCALS[type_], 2)
        match self.random.randrange(12 if depth < 3 else 8):
            case 0:
                return [f"{self.pick(*_FLOATS)} = {self.real(2)}"]
            case 1:
                array = self.pick("i8", "i16", "i32", "i64")
                return [f"{array}[{self.index()}] = {self.guard('wrap_' + array, self.integer(type_, 2))}"]
            case 2:
                return [f"{name}, {other} = {other}, {self.integer(type_, 1)}"]
            case 3:
                arguments = f"{self.integer('int32', 1)}, {self.integer('int64', 1)}"
                return [f"{self.pick(*_LOCALS['int64'])}, {self.pick(*_LOCALS['int32'])} = mix({arguments})"]
            case 4 if self.counters:
                return [f"if {self.condition(1)}:", "    " + self.pick("break", "continue")]
            case 8 | 9:
                return [f"if {self.condition(2)}:", *self.suite(2, depth + 1), "else:", *self.suite(1, depth + 1)]
            case 10 | 11:
                return self.loop(depth)
        return [f"{name} = {self.integer(type_, 3)}"]

    def loop(self, depth):
        counter = f"k{depth}"
        head = self.pick(
            *([f"for {counter} in range({bounds}):"] for bounds in ("n", "3", "n, 0, -2", "1, n, 3", "0, 7, n + 1")),
            [f"{counter} = n", f"while {counter} > 0:", f"    {counter} -= 1"],
        )
        self.counters.append(counter)
        body = self.suite(self.pick(1, 2, 3), depth + 1)
        self.counters.pop()
        return [*head, *body]

    def index(self):
        return self.pick(*self.counters * 2, str(self.random.randrange(LENGTH)), f"{self.pick(*_LOCALS['int32'])} & 7")

    def guard(self, wrap, text):
        return f"({text})" if self.random.random() < self.risk else f"{wrap}({text})"

    def integer(self, type_, depth):
        wrap, bits, is_signed = WRAPS[type_], int(type_[-2:]), type_[0] == "i"
        if depth == 0:
            element = f"{self.pick('i8', 'u8', 'i16', 'u16', 'i32', 'u32', 'i64')}[{self.index()}]"
            literal = f"{type_}({self.pick(*_LITERALS) * self.pick(1, -1 if is_signed else 1)})"
            return self.pick(*_LOCALS[type_], self.guard(wrap, element), literal)
        left, right = (self.integer(type_, self.random.randrange(depth)) for _ in range(2))
        foreign = self.integer(self.pick(*TYPES), depth - 1)
        count = self.pick(str(self.random.randrange(bits)), f"({self.integer('int32', 0)} & {bits - 1})")
        positive = f"({left} & {2 ** (bits - 1) - 1})" if is_signed and self.random.random() >= self.risk else left
        divisor = self.pick(f"max({right}, 1)", "3", "16", "1000")
        return self.pick(
            *(self.guard(wrap, f"{left} {op} {self.pick(right, right, foreign)}") for op in "+-*&|^+-*"),
            self.guard(wrap, f"{left} << {count}"),
            f"({left} >> {count})",
            f"({positive} {self.pick('//', '%')} {divisor})",
            f"divide_truncating({left}, {self.pick(divisor, f'min({right}, -2)') if is_signed else divisor})",
            f"{self.pick('min', 'max')}({left}, {right})",
            self.guard(wrap, f"{self.pick('-', '~')}{left}"),
            self.guard(wrap, foreign),
            f"abs({left} >> 1)",
            f"({left} if {self.condition(depth - 1)} else {right})",
            f"({left} {self.pick('and', 'or')} {right})",
            f"{type_}(leading_zeros({foreign}))",
            f"{type_}(bool({self.condition(depth - 1)}))",
            f"{wrap}({self.pick('wrap_i8', 'wrap_i16')}({foreign}))",
            f"{wrap}(int64({self.integer('int32', 0)}) * {self.integer('int32', 0)} + 12345 >> {self.pick(1, 31, 32)})",
            f"{type_}(min(1048576.0, max({-4096.0 if is_signed else 0.0}, {self.real(depth - 1)})))",
            f"{wrap}(many(n, i64[1], u32[2], x0, {self.integer('int32', 0)}, u6_0, i8[3]))",
        )

    def real(self, depth):
        if depth == 0:
            return self.pick(*_FLOATS, f"f[{self.index()}]", "0.5", "f32(0.1)", "-0.0")
        left, right = self.real(depth - 1), self.real(depth - 1)
        return self.pick(
            *(f"f32({left} {op} {self.pick(*_FLOATS)})" for op in "+-*"),
            f"f32(f32({left} * x1) + {right})",
            f"divide_f32({left}, {right})",
            f"{self.pick('min', 'max')}({left}, {right})",
            f"{self.pick('-', 'abs', 'sqrt_f32')}({left})",
            f"f32({self.integer(self.pick('int32', 'uint32'), 0)})",
            f"f32({self.integer('int64', 0)} >> 12)",
            f"({left} if {self.condition(0)} else {right})",
        )

    def condition(self, depth):
        operator = self.pick("<", "<=", ">", ">=", "==", "!=")
        type_ = self.pick(*TYPES, "int32")
        left, right = self.integer(type_, 0), self.integer(type_, max(depth - 1, 0))
        simple = self.pick(
            f"{left} {operator} {right}",
            f"{left} {operator} {self.pick(*_LITERALS)}",
            f"{self.integer('int32', 0)} {operator} {self.integer('uint32', 0)}",
            f"{self.real(0)} {operator} {self.real(0)}",
            f"0 <= {left} < {right}",
            f"{left} in (1, 2, {right})",
            left,
        )
        if depth == 0:
            return simple
        return self.pick(simple, f"not ({simple})", f"({simple} {self.pick('and', 'or')} {self.condition(depth - 1)})")
