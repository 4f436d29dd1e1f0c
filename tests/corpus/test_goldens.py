"""Every model of the corpus against its golden outputs, in the simulator and on the emulated boards."""

from functools import cache

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from tests.boards import SPECS
from tests.support import board_samples, corpus
from tests.support.engines import assert_close, run
from tests.support.oracles import run_tflm
from tinyarena_host.compiler.footprint import measure_footprint
from tinyarena_host.compiler.simulator import simulate
from tinyarena_host.project import pipeline

pytestmark = corpus.needs_corpus

HEAP_KIB = 512
QUICK_ON_BOARDS = ("hello_world_f32", "mnist_lstm_int8", "lstm_loop_float", "seanet_transpose_conv_int16x8")


@cache
def build_of(name):
    return pipeline.prepare(corpus.entry(name).path, pipeline.BuildOptions(**corpus.entry(name).options))


def golden_steps(name):
    """The inputs and the outputs, each as a list of arrays for each inference."""
    return [list(zip(*arrays, strict=True)) for arrays in corpus.entry(name).golden()]


def with_more_outputs(name, indices):
    """The model's file, with these tensors after its own outputs."""
    model = schema.ModelT.InitFromPackedBuf(corpus.entry(name).path.read_bytes(), 0)
    model.subgraphs[0].outputs = [*model.subgraphs[0].outputs, *indices]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


@pytest.mark.parametrize("name", [entry.name for entry in corpus.entries()])
def test_in_the_simulator(name):
    samples, expected = golden_steps(name)
    assert_close(run(simulate(build_of(name)), samples), expected, corpus.entry(name).tolerance, "simulator")


def test_every_layer_of_the_model_whose_output_never_changes():
    name = "keyword_scrambled"
    with np.load(corpus.entry(name).path.with_suffix(".tensors.npz")) as arrays:
        layers = {int(key[1:]): values for key, values in arrays.items() if key != "t53"}
    build = pipeline.prepare_bytes(with_more_outputs(name, layers), name)
    results = [outputs[1:] for outputs in run(simulate(build), golden_steps(name)[0])]
    assert_close(results, zip(*layers.values(), strict=True), 0, "simulator")


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(entry.name, marks=() if entry.name in QUICK_ON_BOARDS else pytest.mark.campaign)
        for entry in corpus.entries("tflite", "keras")
    ],
)
@pytest.mark.parametrize("board_name", ["m0", "m4", "rv32"])
def test_on_a_board(get_board, board_name, name):
    build = build_of(name)
    if (need := measure_footprint(build, SPECS[board_name].arch).ram["file"].total) > HEAP_KIB * 1024:
        pytest.skip(f"needs {need} bytes of heap")
    samples, expected = golden_steps(name)
    board = get_board(board_name, HEAP_KIB)
    board_samples.install(board, build, samples)
    assert_close(board_samples.replay(board, build), expected, corpus.entry(name).tolerance, board_name)


@pytest.mark.parametrize("board_name", ["m0", "m4", "rv32"])
def test_a_streaming_model_stays_exact_for_200_steps_and_after_a_reset(get_board, board_name):
    """Its probability is nearly always 0, so the input of its last layer is compared too."""
    data = with_more_outputs("microwakeword_okay_nabu_v2", [90])
    build = pipeline.prepare_bytes(data, "wake_word")
    samples = [[features] for features in np.random.default_rng(0).integers(-128, 60, (200, 1, 3, 40), np.int8)]
    expected = run_tflm(data, samples)
    assert len({outputs[1].tobytes() for outputs in expected}) > 190
    board = get_board(board_name)
    board_samples.install(board, build, samples)
    assert_close(board_samples.replay(board, build), expected, 0, board_name)
    board.run("model.reset()")
    assert_close(board_samples.replay(board, build), expected, 0, f"{board_name} after reset()")
