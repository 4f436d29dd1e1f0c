"""A model's section: what it holds, what it costs, and that it is always the same."""

import hashlib
import os
import subprocess
import sys
from array import array
from dataclasses import replace

import numpy as np
import pytest
from unicorn import UC_HOOK_CODE

from tests.native.machines import compiled
from tests.support.engines import load
from tests.support.int8_networks import Network
from tinyarena import ArenaError, dispatch
from tinyarena.kernels.subset import Ints, Step
from tinyarena_host import native
from tinyarena_host.native.entry import SPARE_WORDS
from tinyarena_host.native.llvm.machine import Machine, binding
from tinyarena_host.native.sections import _translate_step
from tinyarena_host.native.variants import registry
from tinyarena_host.project import pipeline


def chain_of_layers(count):
    net = Network(1)
    x = net.input((1, 8))
    for _ in range(count):
        x = net.dense(x, 8)
    net.model.output(net.softmax(x))
    return pipeline.prepare_bytes(net.model.build(), "chain")


class Scaling(Step):
    target: Ints
    unread: Ints
    factor: int
    amount: int


def scale(step: Scaling) -> None:
    step.target[0] = step.amount * step.factor


def with_scaling_steps(monkeypatch, factors, amount=3):
    """A model whose steps all are `scale`, each specialised on one of the factors."""
    build = chain_of_layers(len(factors) - 1)
    factor_of = dict(zip(build.layout.program.steps, factors, strict=True))

    def choose(step, target, room):
        target = step.view("target")
        arguments = {"target": target, "unread": target, "factor": factor_of[step], "amount": amount}
        return None, replace(step, kernel=scale, arguments=arguments, specialised=frozenset(["factor"]))

    monkeypatch.setattr(registry, "choose", choose)
    return build


def count_instructions(loader):
    addresses = []
    loader.uc.hook_add(UC_HOOK_CODE, lambda _, address, *__: addresses.append(address))
    loader.uc.ctl_flush_tb()
    return addresses


def test_equal_steps_share_code_and_keep_only_the_fields_that_it_reads(monkeypatch):
    build = with_scaling_steps(monkeypatch, [5, 7, 5, 7, 9])
    section = native.compile_model(build.layout, "armv7m")
    assert sum(name.startswith("scale") for name in section.symbols) == 3
    assert len(section.arguments) == 5 * 2 + SPARE_WORDS
    model = load(build, "armv7m")
    model.invoke()
    assert model.outputs[0][0] == 27


def test_an_overflow_in_checked_code_fails_the_inference_and_names_its_line(monkeypatch, caplog):
    model = load(with_scaling_steps(monkeypatch, [1, 2], amount=100), "host-checked")
    with pytest.raises(ArenaError, match="step 1"):
        model.invoke()
    assert f"test_sections.py:{scale.__code__.co_firstlineno + 1}" in caplog.text


def test_a_step_costs_the_dispatcher_under_300_instructions():
    build = chain_of_layers(12)
    symbols = native.compile_model(build.layout, "armv7emsp").symbols
    kernels = min(offset for name, offset in symbols.items() if name.startswith(("convolve", "softmax")))
    model = load(build, "armv7emsp")
    addresses = count_instructions(model._loader)
    model.invoke()
    per_step = sum(0 <= address - model._loader.address < kernels for address in addresses) / 13
    assert 50 < per_step < 300


def test_checking_a_window_costs_about_half_an_instruction_a_byte():
    loader = native.emulated_loader("armv7emsp")
    function = compiled(dispatch.window_sum, "i-", "armv7emsp", loader)
    addresses = count_instructions(loader)
    words = array("i", np.random.default_rng(0).bytes(8192))
    assert function(words, len(words)) == dispatch.window_sum(words, len(words))
    assert len(addresses) / 8192 < 0.65


def digest_of_code():
    layout = chain_of_layers(2).layout
    codes = [native.compile_model(layout, arch).code for arch in ("armv6m", "xtensawin")]
    return hashlib.sha256(b"".join(codes)).hexdigest()


def test_another_process_with_an_empty_cache_makes_the_same_code(tmp_path, pytestconfig):
    command = [sys.executable, "-c", "from tests.native.test_sections import digest_of_code as d; print(d())"]
    environment = os.environ | {"TINYARENA_CACHE": str(tmp_path), "PYTHONHASHSEED": "12345"}
    output = subprocess.check_output(command, cwd=pytestconfig.rootpath, env=environment, text=True)
    assert output.strip() == digest_of_code()


@pytest.mark.parametrize(
    ("triple", "cpu"),
    [
        ("arm64-apple-darwin", "apple-m1"),
        ("aarch64-linux-gnu", "cortex-a72"),
        ("x86_64-pc-windows-msvc-elf", "haswell"),
    ],
)
def test_code_for_other_computers_compiles(triple, cpu):
    """We cannot run it here."""
    for step in native.tuned_steps(chain_of_layers(1).layout, "host"):
        function, _ = _translate_step(step, native.find_target("host"))
        code = Machine(triple, cpu, is_host=True).object_code(function)
        assert function.symbol.encode() in code
        assert any(
            section.is_text() and section.size() for section in binding().ObjectFileRef.from_data(code).sections()
        )
