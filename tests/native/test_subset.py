"""What the translator refuses, what checked code stops at, and the intrinsics of tuned variants."""

import io
import struct
import textwrap
from array import array

import numpy as np
import pytest

from tests.native.machines import CPUS, compiled, linked, module_from
from tinyarena.kernels.subset import Step, f32, wrap_i32
from tinyarena_host import native
from tinyarena_host.graph.errors import TinyArenaError
from tinyarena_host.native import mpy
from tinyarena_host.native.emulators.loader import EmulationFault
from tinyarena_host.native.intrinsics import (
    advance,
    as_int8,
    as_int16,
    as_unaligned_int32,
    assembled,
    inline,
    llvm_function,
    noinline,
    stack_words,
    unrolled,
)
from tinyarena_host.native.ir import I32, Function, Pointer, Record, Variable
from tinyarena_host.native.link import LinkError
from tinyarena_host.native.subset import SubsetError, Translator
from tinyarena_host.program.steps import Helper

_HEAD = """from tinyarena.kernels.subset import *
from tinyarena_host.native.intrinsics import *
def sample(bytes_, floats, a: int, b: int) -> int:
"""


def sample(body, folder):
    return module_from(_HEAD + textwrap.indent(body + "\nreturn 0\n", "    "), folder).sample


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("floats[0] = floats[1] * floats[2]", "not rounded"),
        ("floats[0] = f32(floats[1] * floats[2] + floats[3])", "not rounded"),
        ("floats[0] += 1.0", "not rounded"),
        ("floats[0] = f32(floats[1] * 0.1)", "cannot hold 0.1"),
        ("floats[0] = f32(floats[1] / floats[2])", "divide_f32"),
        ("bytes_[0] = floats[0]", "int32 is needed here, not float32"),
        ("a = bytes_[floats[0]]", "int32 is needed here"),
        ("a = bytes_[-1]", "no end"),
        ("a = 1 << 31", "does not fit int32"),
        ("a = len(bytes_)", r"len\(\) is outside"),
        ("a = [1, 2][a]", "outside the subset"),
        ("a = missing", "not defined"),
        ("pair = a, b", "Unpack"),
        ("bytes_ = floats", "array of int8 is needed"),
        ("a = bytes_ + 1", "a number is needed"),
        ("a = a ** 2", "only on literals"),
        ("a = min(a)", "missing a required argument"),
        ("a = sample(bytes_, floats, a, b)", "no recursion"),
        ("for i in unrolled(a): pass", "must be constants"),
        ("for i in bytes_: pass", "not a tuple"),
        ("raise ValueError", "outside the subset"),
        ("return a, b", "promises 1"),
    ],
)
def test_code_outside_the_subset_is_refused_with_its_line(body, cause, tmp_path):
    with pytest.raises(SubsetError, match=rf"sample\.py:4: in sample: .*{cause}"):
        native.compile_helper(Helper(sample(body, tmp_path), "bf--"), "host")


@pytest.mark.parametrize(
    ("body", "good", "bad"),
    [
        ("a = a + b", (2**31 - 2, 1), (2**31 - 1, 1)),
        ("a = a - b", (-(2**31) + 1, 1), (-(2**31), 1)),
        ("a = wrap_i32(a * b >> 1)", (65536, 32767), (65536, 32768)),
        ("a = abs(a)", (1 - 2**31, 0), (-(2**31), 0)),
        ("a = a << b", (1, 30), (1, 31)),
        ("a = wrap_i32(a << b)", (3, 31), (3, 32)),
        ("a = a >> b", (1, 0), (1, -1)),
        ("a = a // b", (0, 1), (-1, 1)),
        ("a = a % b", (1, 1), (1, 0)),
        ("a = divide_truncating(a, b)", (1 - 2**31, -1), (-(2**31), -1)),
        ("a = int64(a) * b", (-65536, 32768), (65536, 32768)),
        ("c = uint32(a) + b", (1, -1), (1, -2)),
        ("c = uint64(a)", (0, 0), (-1, 0)),
        ("bytes_[0] = a", (-128, 0), (128, 0)),
        ("a = bytes_[a]", (0, 0), (-1, 0)),
        ("a = int32(f32(a))", (-(2**31), 0), (2**31 - 1, 0)),
        ("floats[0] = f32(floats[0] * a)", (2**24 - 1, 0), (2**24 + 1, 0)),
        ("for i in range(0, a, b): pass", (4, 1), (4, 0)),
        ("assert a < b", (0, 1), (1, 1)),
    ],
)
def test_checked_code_stops_just_past_each_limit(body, good, bad, tmp_path):
    function = compiled(sample(body, tmp_path), "bf--", "host-checked")
    assert function(bytearray(4), bytearray(4), *good) == 0
    with pytest.raises(OverflowError, match=r"sample\.py:4"):
        function(bytearray(4), bytearray(4), *bad)


class Shape(Step):
    source: list
    width: int
    is_float: int
    unused: int


@inline
def _doubled(value: int) -> int:
    return 2 * value


def specialised_kernel(step: Shape) -> None:
    width = step.width
    if step.is_float:
        step.source[0] = f32(step.source[step.unused] * 0.5)
    else:
        for index in unrolled(_doubled(width)):
            step.source[index] = index


def test_constant_fields_remove_dead_code_and_its_fields():
    record = Record({"source": Pointer(I32), "unused": I32}, {"width": 3, "is_float": 0}, 4)
    operations = [each.op for each in Translator({}).translate(specialised_kernel, [record]).instructions()]
    assert (operations.count("store"), operations.count("branch"), operations.count("call")) == (6, 0, 0)
    assert list(record.slots.items())[4:] == [("source", 16)]


def _square(value: int) -> int:
    return value * value


@noinline
def _apply(operation, value: int, extra: int = 5) -> int:
    return operation(value) + extra


def walk(data, count: int) -> int:
    saved = stack_words(4)
    last = -1
    for index in unrolled(4):
        saved[index] = as_unaligned_int32(advance(data, 1))[index]
        if as_int8(data)[index] < 0:
            last = index  # a constant that holds on only some paths
    total = _apply(_square, last) + _apply(_square, extra=1, value=count)
    halves = as_int16(data)
    for index in range(count):
        total = wrap_i32(total + halves[0] + saved[index & 3])
        halves = advance(halves, 2)
    return total


@pytest.mark.parametrize("arch", CPUS)
def test_intrinsics(arch):
    data = bytes([1, 200, 130, *range(3, 240, 7)])
    words, halves = struct.unpack_from("<4i", data, 1), struct.unpack_from("<18h", data)
    expected = 2**2 + 5 + 7**2 + 1 + sum(halves[2 * index] + words[index & 3] for index in range(7))
    assert compiled(walk, "B-", arch)(bytearray(data), 7) == wrap_i32(expected)


def routine_caller(decorator):
    @decorator
    def routine(words, amount: int) -> int:
        raise NotImplementedError

    def caller(words, amount: int) -> int:
        return routine(words, amount) + routine(advance(words, 1), 1)

    return caller


_LOAD_AND_ADD = {
    "armv6m": assembled(lambda *_: bytes.fromhex("0068 4018 7047")),
    "rv32imc": assembled(lambda *_: bytes.fromhex("0841 2e95 8280")),
    "host": llvm_function(
        lambda *_: "define i32 @routine(ptr %p, i32 %n) {\n%v = load i32, ptr %p\n%s = add i32 %v, %n\nret i32 %s\n}"
    ),
}


@pytest.mark.parametrize("arch", _LOAD_AND_ADD)
def test_a_generated_routine_is_called_in_the_c_convention(arch):
    assert compiled(routine_caller(_LOAD_AND_ADD[arch]), "i-", arch)(array("i", [100, 20]), 3) == 124


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("0130 0068 7047", "crashed"),  # an unaligned load
        ("00de", "crashed"),  # an undefined instruction
        ("8346 7047", "did not restore"),
        ("0161 7047", "wrote outside"),
    ],
)
def test_the_emulator_reports_what_would_harm_a_cortex_m0(code, cause):
    caller = routine_caller(assembled(lambda *_: bytes.fromhex(code)))
    with pytest.raises(EmulationFault, match=cause):
        compiled(caller, "i-", "armv6m")(array("i", [1, 2]), 3)


def test_an_unresolved_symbol_is_a_build_error():
    nowhere = Function("nowhere", [Variable(I32)], [I32])
    function = Translator({_square: nowhere}).translate(walk, [Pointer(I32), I32])
    target = native.find_target("rv32imc")
    with pytest.raises(LinkError, match="needs 'nowhere'"):
        target.build(function, {})


def test_an_unknown_cpu_is_refused_with_the_choices():
    with pytest.raises(TinyArenaError, match="'x86'.*armv6m"):
        native.compile_helper(Helper(_square, "-"), "x86")


def test_an_emulator_refuses_another_cpus_code():
    code = native.compile_helper(Helper(_square, "-"), "rv32imc").code
    assert linked(code, native.emulated_loader("rv32imc"))(-7) == 49
    with pytest.raises(ValueError, match="that CPU"):
        native.emulated_loader("armv6m").link(io.BytesIO(code), 0, len(code))


def test_the_m7_gets_the_code_of_the_m4f():
    sections = [native.compile_helper(Helper(walk, "B-"), arch) for arch in ("armv7emsp", "armv7emdp")]
    assert mpy.unwrap(sections[0].code, 7) == mpy.unwrap(sections[1].code, 8)
    assert compiled(_square, "-", "armv7emdp")(12) == 144


@pytest.mark.parametrize("arch", ["host", "host-checked", "armv6m"])
def test_a_numpy_integer_is_passed_as_a_number(arch):
    assert compiled(_square, "-", arch)(np.int64(9)) == 81
