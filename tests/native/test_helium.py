"""Helium's variants give TFLM's bytes, and a Cortex-M55 asks for them by itself."""

from array import array
from collections import Counter

import pytest

from tests.deploy.samples import runs, sample
from tests.native.machines import compiled
from tests.support import board_samples
from tests.support.engines import assert_close
from tests.support.int8_networks import Network
from tests.support.oracles import run_tflm
from tinyarena_host import native
from tinyarena_host.cli import main
from tinyarena_host.native.emulators.loader import EmulationFault
from tinyarena_host.native.intrinsics import advance
from tinyarena_host.native.sections import tuned_steps
from tinyarena_host.project import pipeline

SEEDS = [0, 1, 2, 3, *(pytest.param(seed, marks=pytest.mark.campaign) for seed in range(4, 60))]


def layers(net):
    """Columns of less than one vector, of several, and of enough for a loop; lines of several pieces."""
    undilated = {"dilations": (net.pick(1, 2), 1)}
    left = net.image()
    return [
        *(net.convolution(net.image(40), net.channels()) for _ in range(3)),
        *(net.convolution(net.image(most), net.channels(), filters=(1, 1)) for most in (16, 40)),
        *(net.depthwise(net.image(), **undilated) for _ in range(3)),
        net.depthwise(net.input((1, 3, 70, net.channels())), filters=(3, 3), **undilated),
        *(net.dense(net.input((net.pick(1, 3, 5), net.channels(most))), net.channels()) for most in (16, 300)),
        *(net.pool(net.image(40)) for _ in range(3)),
        net.add(left, net.input(left.shape)),
    ]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_layers_on_the_m55(get_board, seed):
    net = Network(500 + seed, extreme=seed % 2)
    for output in layers(net):
        net.model.output(output)
    model, samples = net.model.build(), net.samples()
    build = pipeline.prepare_bytes(model, "layers")
    vectorised = [step for step in tuned_steps(build.layout, "helium") if ".helium." in step.kernel.__module__]
    assert len(vectorised) >= 12
    board = get_board("m55", 512)
    board_samples.install(board, build, samples)
    assert_close(board_samples.replay(board, build), run_tflm(model, samples), 0, "m55")


def test_deploy_chooses_helium_and_the_board_runs_an_m4s_code_too(get_board, tmp_path, capsys):
    board, path = get_board("m55", package=False), sample(1).save(tmp_path)
    assert main(["deploy", str(path), "--port", board.port]) == 0
    assert "native engine (helium)" in capsys.readouterr().out
    assert runs(board, "net.arena", sample(1))
    assert main(["build", str(path), "--arch", "armv7emsp", "-o", str(tmp_path / "m4.arena")]) == 0
    board.put_files({"m4.arena": (tmp_path / "m4.arena").read_bytes()})
    assert runs(board, "m4.arena", sample(1))


def _count_down(count: int, words) -> int:
    while count:
        count -= 1
        words[0] = count ^ words[count & 1]
    return 0


def test_the_emulator_counts_as_unicorn_does():
    """The M55's loop instruction may save one of the M4's in each round."""
    per_round = {}
    for arch in ("armv7emsp", "helium"):
        loader, totals = native.emulated_loader(arch), []
        function = compiled(_count_down, "-i", arch, loader)
        for rounds in (100, 1100):
            loader.runs = Counter()
            function(rounds, array("i", [1, 2]))
            totals.append(sum(len(run.instructions) * times for run, times in loader.runs.items()))
        per_round[arch] = (totals[1] - totals[0]) / 1000
    assert per_round["helium"].is_integer() and abs(per_round["helium"] - per_round["armv7emsp"]) <= 1


def _read_far(words) -> int:
    return advance(words, 0x24000000)[0]


def test_the_emulator_reports_a_fault():
    with pytest.raises(EmulationFault, match="crashed"):
        compiled(_read_far, "i", "helium")(array("i", [0]))
