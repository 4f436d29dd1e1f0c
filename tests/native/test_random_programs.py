"""The translator against CPython, on random programs."""

import random
from array import array

import numpy as np
import pytest

from tests.native import programs
from tests.native.machines import CPUS, compiled, module_from

_EDGES = (0, 1, -1, 2, 31, 32, 2**15, 2**31 - 1, -(2**31), 2**32 - 1, 2**32, 2**63 - 1, -(2**63))
_FLOAT_EDGES = (0.0, -0.0, 1.0, 1e-42, 3e38, float("inf"), float("nan"))


def make_arguments(seed, is_small=False):
    rng = random.Random(seed)

    def integer():
        if is_small:
            return rng.randrange(-2, 100)
        return rng.choice([rng.choice(_EDGES), rng.getrandbits(64), rng.randrange(-300, 300)])

    arrays = []
    for code in programs.ARRAYS.values():
        if code == "f":
            values = [rng.choice([rng.choice(_FLOAT_EDGES), rng.gauss(0, 9), rng.gauss(0, 9)]) for _ in range(8)]
        else:
            values = np.array([integer() % 2**64 for _ in range(programs.LENGTH)], np.uint64).astype(code).tolist()
        arrays.append(array(code, values))
    return [*arrays, array("Q", [0] * programs.OUTPUTS), array("f", [0] * 3), rng.randrange(8)]


def outcome(function, arguments):
    result = function(*arguments)
    return result, repr(arguments)  # as text, every NaN is the same and the two zeros differ


def check_program(seed, arch, folder):
    program = module_from(programs.Writer(seed).function(), folder, f"program{seed}").program
    machine = compiled(program, programs.TYPECODES, arch)
    for case in range(12):
        assert outcome(machine, make_arguments(case)) == outcome(program, make_arguments(case)), (seed, case)


@pytest.mark.parametrize("arch", CPUS)
def test_machine_code_computes_what_python_does(arch, tmp_path):
    for seed in range(6):
        check_program(100 * CPUS.index(arch) + seed, arch, tmp_path)


@pytest.mark.campaign
@pytest.mark.parametrize("arch", CPUS)
def test_many_programs(arch, tmp_path):
    for seed in range(1000, 1150):
        check_program(seed, arch, tmp_path)


def test_checked_code_stops_or_agrees_with_python(tmp_path):
    stopped = agreed = 0
    for seed in range(16):
        program = module_from(programs.Writer(seed, risk=0.3).function(4), tmp_path, f"program{seed}").program
        machine = compiled(program, programs.TYPECODES, "host-checked")
        for case in range(30):
            try:
                result = outcome(machine, make_arguments(case, is_small=case % 2))
            except OverflowError:
                stopped += 1
                continue
            assert result == outcome(program, make_arguments(case, is_small=case % 2)), (seed, case)
            agreed += 1
    assert min(stopped, agreed) > 40
