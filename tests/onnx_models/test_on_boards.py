"""A model of each kind gives onnxruntime's answers on the emulated Pico."""

import numpy as np
import pytest

from tests.onnx_models.running import MODELS, as_numbers, build_of, difference, run_onnxruntime
from tinyarena_host import deploy

KINDS = ["qdq_cnn", "sklearn_forest"]
MORE_KINDS = ["qlinear_mobile", "torch_lstm", "torch_transformer", "torch_spectrogram", "torch_detector", "tf2onnx_cnn"]
MORE_KINDS += ["torch_cnn"]
MORE_KINDS += ["torchscript_loop_and_branch", "sklearn_histograms", "sklearn_logistic", "sklearn_mlp", "sklearn_tree"]


@pytest.mark.parametrize("name", [*KINDS, *(pytest.param(name, marks=pytest.mark.campaign) for name in MORE_KINDS)])
def test_on_the_pico(get_board, name):
    board, path = get_board("pico"), MODELS / f"{name}.onnx"
    build = build_of(path)
    values = np.random.default_rng(2).normal(size=build.graph.inputs[0].shape).astype(np.float32)
    (expected,) = run_onnxruntime(path, [[values]])
    deploy(path, port=board.port, name="net")
    board.put_files({"input.bin": values.tobytes()})
    board.run("from tinyarena import Model; model = Model('net.arena', engine='native')")
    board.run("open('input.bin', 'rb').readinto(model.inputs[0].data); model.invoke()")
    for place, (tensor, wanted) in enumerate(zip(build.graph.outputs, expected, strict=True)):
        found = np.frombuffer(board.value(f"bytes(model.outputs[{place}].data)"), tensor.dtype).reshape(tensor.shape)
        assert difference(found, as_numbers(wanted, build.labels), 0.05 if name[0] == "q" else 0.001) is None
    if build.labels:
        assert board.value("model.top(1)[0][0]") == str(expected[0].item())
