"""The cycle rule, on instructions from our assemblers that Capstone decodes."""

import pytest

from tinyarena_host.compiler.profiler.cycles import Costs
from tinyarena_host.native.variants.thumb import LR, Thumb1, Thumb2


@pytest.mark.parametrize(("family", "assembler", "store_cycles"), [("dsp", Thumb2, 1), ("thumb1", Thumb1, 2)])
def test_cycles_follow_the_rule_of_the_peer_s_figures(family, assembler, store_cycles):
    code = assembler()
    code.push((4, 5, LR))
    code.ldm(0, (1, 2, 3))
    code.ldr(1, 0, 8)
    code.store(1, 0, 8)
    code.add(1, 2)
    assert Costs(family).of_block(code.code()) == (5, 4 + 4 + 2 + store_cycles + 1)
