"""On any range of rows and channels, every variant leaves RAM as its plain kernel does.

Each module in `variant_cases/` has `models(seed)`, which yields a model's bytes and one sample of its inputs.
"""

from array import array
from functools import cache
from importlib import import_module
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from tests.native.machines import CPUS, linked, loader_for
from tests.support.int8_networks import Network
from tinyarena import dispatch, protocol
from tinyarena.stepping import memory
from tinyarena_host import native
from tinyarena_host.compiler.simulator import simulate
from tinyarena_host.compiler.stepping import finished_steps
from tinyarena_host.native.sections import compile_steps
from tinyarena_host.native.variants.registry import VARIANTS, choose
from tinyarena_host.program.steps import Scratch
from tinyarena_host.project import pipeline

CASES = sorted(file.stem for file in Path(__file__).with_name("variant_cases").glob("*.py"))
USUAL_SEED = 0
SEEDS = [USUAL_SEED, *(pytest.param(seed, marks=pytest.mark.campaign) for seed in range(1, 20))]
SLOW = {("elementwise", "helium"), ("elementwise", "esp32s2"), ("products", "helium")}  # QEMU starts for each range
RANDOM_RANGES = 6


@cache
def builds(case, seed):
    """Each with what RAM holds before each of its steps."""
    found = []
    for model_bytes, sample in import_module(f"tests.native.variant_cases.{case}").models(seed):
        build = pipeline.prepare_bytes(model_bytes, case)
        model, before = simulate(build), {}
        memory(model)[:] = np.random.default_rng(seed).bytes(len(memory(model)))
        model.reset()
        for tensor, values in zip(model.inputs, sample, strict=True):
            tensor.data[:] = np.asarray(values, tensor.dtype).tobytes()
        ram = bytes(memory(model))
        for finished in finished_steps(model):
            before[finished.step], ram = ram, bytes(memory(model))
        found.append((build.layout, before))
    return found


def choices(layout, arch):
    cpu = native.find_target(arch)
    return [choose(step, cpu, layout.scratch_room(index)) for index, step in enumerate(layout.program.steps)]


def part_runner(layout, steps, arch):
    """The dispatcher starts a part where the cursor stands, and ends it where the step table says."""
    section = compile_steps(layout, steps, native.find_target(arch))
    function = linked(section.code, loader_for(arch))

    def run(index, rows, channels, ram):
        cursor, table, ram = array("i", [0] * protocol.CURSOR_WORDS), array("i", section.steps), bytearray(ram)
        cursor[protocol.STEP], cursor[protocol.STOP], cursor[protocol.PACE] = index, index + 1, protocol.EACH_STEP
        cursor[protocol.ROW], table[index * dispatch.STEP_WORDS + dispatch.ROWS] = rows
        cursor[protocol.CHANNEL], table[index * dispatch.STEP_WORDS + dispatch.CHANNELS] = channels
        status = function(cursor, table, array("i", section.arguments), bytes(4), ram, layout.constants.data)
        assert status == protocol.PAUSED
        return np.frombuffer(ram, np.uint8)

    return run


def ranges(rng, step):
    def span(count):
        return tuple(sorted(map(int, rng.choice(count + 1, 2, replace=False))))

    yield (0, step.rows), (0, step.channels)
    yield (0, min(6, step.rows)), (0, step.channels)
    yield (step.rows - 1, step.rows), (step.channels - 1, step.channels)
    for _ in range(RANDOM_RANGES):
        yield span(step.rows), span(step.channels)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "case, arch",
    [pytest.param(*pair, marks=[pytest.mark.campaign] * (pair in SLOW)) for pair in product(CASES, CPUS)],
)
def test_any_range_gives_the_plain_kernel_s_bytes(case, arch, seed):
    rng = np.random.default_rng(seed)
    for layout, before in builds(case, seed):
        variants, steps = zip(*choices(layout, arch), strict=True)
        tuned, plain = part_runner(layout, steps, arch), part_runner(layout, layout.program.steps, "host-checked")
        for index in (index for index in before if variants[index]):
            ram = before[index] + rng.bytes(max(layout.ram_bytes(steps) - len(before[index]), 0))
            counts = np.ones(len(ram), bool)
            for size in {view.storage.size for _, view in steps[index].views() if isinstance(view.storage, Scratch)}:
                counts[layout.scratch_offset(index, size) :][:size] = False
            for rows, channels in ranges(rng, steps[index]):
                wrong = tuned(index, rows, channels, ram) != plain(index, rows, channels, ram)
                assert not wrong[counts].any(), f"{variants[index].tune}, step {index}, {rows=}, {channels=}"


@pytest.mark.parametrize("variant", VARIANTS, ids=lambda each: f"{each.tune.__module__[23:]}.{each.tune.__name__}")
def test_every_variant_is_exercised(variant):
    assert any(
        index in before and chosen is variant
        for case in CASES
        for layout, before in builds(case, USUAL_SEED)
        for arch in CPUS
        for index, (chosen, _) in enumerate(choices(layout, arch))
    ), "add a layer that gets this variant to tests/native/variant_cases/"


@pytest.mark.parametrize("arch", CPUS)
def test_no_cpu_runs_the_plain_int8_convolution(arch):
    for layout, _ in builds("int8", USUAL_SEED):
        assert all(chosen for chosen, step in choices(layout, arch) if "CONV" in step.operator)


@pytest.mark.parametrize("arch", CPUS)
@pytest.mark.parametrize("dilation", [(1, 4000), (4000, 1), (300, 300)])
def test_scratch_does_not_grow_with_dilation(arch, dilation):
    net = Network(0)
    net.model.output(net.depthwise(net.input((1, 4, 4, 4)), filters=(3, 3), dilations=dilation, padding="SAME"))
    assert native.ram_bytes(pipeline.prepare_bytes(net.model.build(), "dilated").layout, arch) < 400
