"""A model of each foreign format, quantised and deployed, gives the simulator's bytes on the emulated boards."""

import numpy as np
import pytest

from tests.boards import NATIVE_BOARDS
from tests.foreign import fixtures
from tests.quantise.helpers import levels
from tests.support import corpus
from tinyarena_host import deploy
from tinyarena_host.compiler.simulator import run_samples, simulate
from tinyarena_host.project import pipeline
from tinyarena_host.project.options import BuildOptions

CORPUS = {
    "conv_tico_resnet_f32": {},
    "arm_kws_ds_cnn_s": {"from_tensor": "Mfcc:0"},
    "conv_mnist_resnet_w4_bitpacked": {},
}


def check(board, folder, model, samples, **options):
    np.savez(folder / "calibration.npz", in0=samples)
    options["calibrate"] = folder / "calibration.npz"
    deploy(model, port=board.port, name="net", **options)
    built = pipeline.prepare(model, BuildOptions(**options))
    inputs = levels(built.graph, [samples])
    (expected,) = run_samples(simulate(built), inputs)
    assert expected.dtype == np.int8 and len(np.unique(expected)) > 2

    board.put_files({"inputs.bin": inputs[0].tobytes()})
    board.run(
        "from tinyarena import Model; model = Model('net.arena', engine='native'); file = open('inputs.bin', 'rb')"
    )
    for wanted in expected:
        board.run("file.readinto(model.inputs[0].data); model.invoke()")
        assert board.value("bytes(model.outputs[0].data)") == wanted.tobytes()


@pytest.mark.parametrize(
    "board_name, folder, name", [("m0", "graphdefs", "keras_mobilenet"), ("rv32", "mindspore", "separable_cnn_float32")]
)
def test_a_fixture(get_board, tmp_path, board_name, folder, name):
    data, (samples,), _ = fixtures.load(folder, name)
    (tmp_path / "model").write_bytes(data)
    check(get_board(board_name), tmp_path, tmp_path / "model", samples)


@pytest.mark.campaign
@pytest.mark.parametrize("board_name", NATIVE_BOARDS)
@pytest.mark.parametrize("name", CORPUS)
def test_a_corpus_model(get_board, tmp_path, name, board_name):
    entry = corpus.entry(name)
    check(get_board(board_name, heap_kib=512), tmp_path, entry.path, entry.golden()[0][0], **CORPUS[name])
