"""The cycle rules, on instructions from our assemblers that the emulator runs and decodes."""

from collections import Counter

import pytest

from tinyarena_host import native
from tinyarena_host.native.targets.arm.assembler import LR, PC, SP, Thumb1, Thumb2


@pytest.mark.parametrize(
    ("arch", "assembler", "store", "branch"), [("armv7em", Thumb2, 1, 2), ("armv6m", Thumb1, 2, 1)]
)
def test_cycles_follow_the_rule_of_the_peer_s_figures(arch, assembler, store, branch):
    code = assembler()
    code.push((4, 5, LR))
    code.ldm(0, (1, 2, 3))
    code.ldr(4, SP, 0)
    code.store(4, SP, 0)
    code.add(1, 2)
    code.pop((4, 5, PC))
    target = native.find_target(arch)
    loader = target.loader()
    loader.runs = Counter()
    loader.execute(loader.load(code.code()), bytes(64), 0)
    (run,) = loader.runs
    assert (len(run.instructions), target.cycle_rule.cycles(run)) == (6, 4 + 4 + 2 + store + 1 + 4 + branch)
