"""Our Xtensa instructions against QEMU's disassembler, and our .mpy container against mpy-cross's."""

import random
import re
import subprocess
import sys
from array import array
from collections import Counter
from itertools import pairwise

import pytest

from tests.native.machines import compiled, linked, loader_for
from tinyarena.dispatch import window_sum
from tinyarena.kernels.subset import Ints
from tinyarena_host import native
from tinyarena_host.native import mpy
from tinyarena_host.native.emulators.loader import EmulationFault
from tinyarena_host.native.intrinsics import assembled
from tinyarena_host.native.link import LinkError
from tinyarena_host.native.targets.xtensa.assembler import OPPOSITE, SP, Assembler, Label
from tinyarena_host.native.targets.xtensa.emulator import user_mode
from tinyarena_host.native.targets.xtensa.encoding import FORMS, Option, encode
from tinyarena_host.program.steps import Helper

_START = 0x400000
_CANDIDATES = [
    *range(-300, 1100),
    *(sign * (1 << bits) + step for bits in range(11, 20) for sign in (1, -1) for step in (0, -1, -4, -8, -256)),
]
_RELATIVE = (*OPPOSITE, "j", "call4", "call8", "loop", "loopnez", "l32r")
_ENDS_A_BLOCK = (*_RELATIVE[:-1], "callx8", "entry", "retw.n", "syscall")


def operand_sets(name, count):
    """The lowest and the highest value of every operand, and random ones."""
    rng = random.Random(name)
    choices = [sorted(value for value in _CANDIDATES if field(value) is not None) for field in FORMS[name].fields]
    if name == "entry":
        choices[0] = [SP]
    extremes = [[values[end] for values in choices] for end in (0, -1)]
    return [*extremes, *([rng.choice(values) for values in choices] for _ in range(count))]


def disassemble(instructions, folder):
    """QEMU lists a block of instructions before it runs any, and the first one here is a load that ends the program."""
    loader_for("xtensawin")
    code = encode("l8ui", 2, 2, 0) + b"".join(FORMS[name].encode(operands) for name, operands in instructions)
    command = user_mode("de233_fpu").command(folder, _START, [(_START, code + bytes(3), 5)], ["-d", "in_asm"])
    log = subprocess.run(command, capture_output=True, text=True, cwd=folder, check=False).stderr
    lines = re.findall(r"^0x([0-9a-f]+):\s+(\S+)[ \t]*(.*)$", log, re.MULTILINE)[1 : 1 + len(instructions)]
    return [(int(at, 16), name, [_number(each) for each in text.split(",") if each]) for at, name, text in lines]


def _number(text):
    value = int(re.sub(r"^[abfm](?=\d)", "", text.strip()), 0)
    return (value + 2**31) % 2**32 - 2**31


def assert_disassembles(instructions, folder):
    for (name, operands), (at, seen_name, seen) in zip(instructions, disassemble(instructions, folder), strict=True):
        if name in _RELATIVE:
            seen[-1] -= {"l32r": at + 3 & ~3, "call4": at + 4 & ~3, "call8": at + 4 & ~3}.get(name, at + 4)
        assert (seen_name, seen) == (name, operands)


def test_straight_instructions_disassemble_to_what_was_meant(tmp_path):
    instructions = [
        (name, operands) for name in FORMS if name not in _ENDS_A_BLOCK for operands in operand_sets(name, 8)
    ]
    for first in range(0, len(instructions), 50):
        assert_disassembles(instructions[first : first + 50], tmp_path)


@pytest.mark.parametrize("name", _ENDS_A_BLOCK)
def test_branches_and_calls_disassemble_to_what_was_meant(name, tmp_path):
    for operands in operand_sets(name, 1):
        assert_disassembles([(name, operands)], tmp_path)


def counting_routine(padding, options):
    """Adds 70,000 in each round of a loop that is `padding` instructions longer than it need be."""

    def generate(*_):
        code, skip = Assembler(options), Label()
        code("entry", SP, 32)
        code.constant(4, 70_000)
        code("movi", 3, 0)
        code.branch("blti", 2, 2, to=skip)
        with code.repeat(2):
            code("add", 3, 3, 4)
            for _ in range(padding):
                code("nop")
        code.place(skip)
        code.move(2, 3)
        code("retw.n")
        return code.routine()

    @assembled(generate)
    def routine(rounds: int) -> int: ...

    def caller(rounds: int) -> int:
        return routine(rounds)

    return caller


@pytest.mark.parametrize("padding", [0, 59, 60, 61, 127, 128, 1030, 40_000])
def test_branches_and_loops_reach_any_distance(padding):
    function = compiled(counting_routine(padding, frozenset(Option)), "-", "xtensawin")
    assert [function(rounds) for rounds in (1, 3)] == [0, 210_000]


def test_code_beyond_the_reach_of_a_jump_is_refused():
    with pytest.raises(LinkError, match="cannot reach"):
        compiled(counting_routine(70_000, frozenset(Option)), "-", "xtensawin")


def test_the_emulated_s2_has_no_loops_and_its_assembler_makes_none():
    assert compiled(counting_routine(0, ()), "-", "esp32s2")(3) == 210_000
    with pytest.raises(EmulationFault, match="crashed"):
        compiled(counting_routine(0, frozenset(Option)), "-", "esp32s2")(3)
    with pytest.raises(ValueError, match="multiply-accumulate"):
        Assembler(())("mula.aa.ll", 2, 3)


def test_instructions_are_counted():
    loader = loader_for("xtensawin")
    function = compiled(counting_routine(5, frozenset(Option)), "-", "xtensawin", loader)
    totals = []
    for rounds in (10, 110):
        loader.runs = Counter()
        function(rounds)
        totals.append(sum(len(run.instructions) * times for run, times in loader.runs.items()))
    assert totals[1] - totals[0] == 100 * 6


class Module:
    """The parts of a .mpy that has one child function, read as py/persistentcode.c reads them."""

    def __init__(self, data):
        self._bytes = iter(data)
        self.header = self._take(4)
        qstr_count, constant_count = self._unsigned(), self._unsigned()
        self.qstrs = [self._qstr() for _ in range(qstr_count)]
        self.constants = self._take(constant_count)
        kind_and_size = self._unsigned()
        self.kind, self.bytecode = kind_and_size & 7, self._take(kind_and_size >> 3)
        self.children, kind_and_size = self._unsigned(), self._unsigned()
        self.child_kind, self.code = kind_and_size & 7, self._take(kind_and_size >> 3)
        self.rest = bytes(self._bytes)

    def _take(self, count):
        return bytes(next(self._bytes) for _ in range(count))

    def _unsigned(self, value=0):
        byte = next(self._bytes)
        value = value << 7 | byte & 0x7F
        return self._unsigned(value) if byte & 0x80 else value

    def _qstr(self):
        size = self._unsigned()
        return size if size & 1 else self._take(size // 2 + 1)

    def without_names_and_code(self):
        """The module's bytecode is split into its signature, and its instructions with the stored name looked up."""
        body = self.bytecode[2 + (self.bytecode[1] >> 1) :]
        instructions = body[:3], self.qstrs[body[3]], body[4:]
        return (
            self.header,
            self.constants,
            self.kind,
            self.bytecode[0],
            instructions,
            self.children,
            self.child_kind,
            self.rest,
        )


@pytest.mark.parametrize("arch", ["xtensawin", "esp32s2"])
def test_the_container_is_the_one_that_mpy_cross_writes(arch, tmp_path):
    (tmp_path / "m.py").write_text("@micropython.viper\ndef run(words: ptr32) -> int:\n    return words[1] + 7\n")
    subprocess.run([sys.executable, "-m", "mpy_cross", "-march=xtensawin", "m.py"], cwd=tmp_path, check=True)
    theirs = Module((tmp_path / "m.mpy").read_bytes())
    section = native.compile_helper(Helper(window_sum, "i-"), arch)
    ours = Module(section.code)
    assert ours.without_names_and_code() == theirs.without_names_and_code()
    assert ours.code == mpy.unwrap(section.code, section.arch)
    assert ours.code[0] & 0x3F == theirs.code[0] & 0x3F == 6  # both start with a jump over their literals


def test_our_emulated_firmware_also_runs_the_code_of_mpy_cross(tmp_path):
    """So it enters code as MicroPython does, and has the firmware's functions where viper looks for them."""
    (tmp_path / "m.py").write_text("@micropython.viper\ndef run(words: ptr32) -> int:\n    return words[1] + 7\n")
    subprocess.run([sys.executable, "-m", "mpy_cross", "-march=xtensawin", "m.py"], cwd=tmp_path, check=True)
    code = mpy.wrap(Module((tmp_path / "m.mpy").read_bytes()).code, 10)
    assert linked(code, loader_for("xtensawin"))(array("i", [1, 500])) == 507


def scatter(values: Ints, count: int) -> None:
    for at in range(count):
        values[at + 1] = values[at]


@pytest.mark.parametrize("arch", ["xtensawin", "esp32s2"])  # an ESP32 runs both
@pytest.mark.parametrize("typecode", "bhi")
def test_a_barrier_follows_each_store_that_may_reach_psram(arch, typecode):
    loader = loader_for(arch)
    loader.runs = Counter()
    compiled(scatter, f"{typecode}-", arch, loader)(array(typecode, [1] * 9), 8)
    after_stores = [
        following
        for run in loader.runs
        for (name, operands), (following, _) in pairwise([*run.instructions, ("", "")])
        if re.match(r"s\d+i", name) and "a1," not in operands and not re.match(r"s\d+i", following)
    ]
    assert set(after_stores) == {"memw"}
