"""Models as users bring them. Each golden file comes from the framework that made the model, or from LiteRT."""

from pathlib import Path

import numpy as np
import pytest

import tinyarena_host
from tests.quantise.helpers import in_wheel, levels
from tests.support.engines import assert_matches
from tests.support.requirements import require_tensorflow
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.compiler.simulator import evaluate, run_samples, simulate
from tinyarena_host.formats.tflite.writer import export_notes, write_tflite
from tinyarena_host.graph.errors import TinyArenaError
from tinyarena_host.project.options import BuildOptions
from tinyarena_host.project.pipeline import prepare, prepare_bytes

FOLDER = Path(__file__).parent / "models"
PLAIN = "flex_rnn flex_rnn2 fft fft2 speech_ops unknown_shape qat_float nms pool3d conv3d_transpose bucketize atan2"


def golden(file):
    with np.load(FOLDER / f"{Path(file).stem}.golden.npz") as arrays:
        return arrays["in0"], arrays["out0"]


def check(file, **options):
    inputs, wanted = golden(file)
    build = prepare(FOLDER / file, BuildOptions(**options))
    for each in (build, prepare_bytes(arena_of(build, []), "again")):
        with simulate(each, "python") as model:
            (found,) = run_samples(model, [inputs[:2]])
        np.testing.assert_allclose(found, wanted[:2], rtol=0, atol=1e-3 * np.abs(wanted.astype(float)).max())
    return build


@pytest.mark.parametrize("file", [*(f"{name}.tflite" for name in PLAIN.split()), "c_array.h"])
def test_golden(file):
    check(file)


@pytest.mark.campaign
@pytest.mark.parametrize("name", PLAIN.split())
def test_golden_on_every_engine(name):
    samples, wanted = ([[values] for values in arrays] for arrays in golden(name))
    assert_matches((FOLDER / f"{name}.tflite").read_bytes(), samples, wanted, 1e-3 * np.abs(wanted).max())


def test_local_response_normalisation_warns_of_the_reference_kernels_fault():
    assert "differ from TensorFlow's" in check("lrn.tflite").notes[0]


def test_a_zip_brings_its_labels():
    assert check("model_zip.zip").labels == ["Class 1", "Class 2", "Class 3"]


def test_names_in_appended_metadata():
    assert check("yolo_names.tflite").labels == ["apple", "lime", "plum"]


def test_a_file_without_shapes_can_be_cut():
    inputs, wanted = golden("unknown_shape")
    front, back = (
        prepare(FOLDER / "unknown_shape.tflite", BuildOptions(**{end: "features"}))
        for end in ("to_tensor", "from_tensor")
    )
    assert back.graph.inputs[0].shape == (1, 8, 10)
    np.testing.assert_allclose(evaluate(back.graph, evaluate(front.graph, [inputs]))[0], wanted, atol=1e-3)


def test_noise_becomes_an_input_as_the_refusal_says():
    with pytest.raises(TinyArenaError, match="random numbers") as refusal:
        prepare(FOLDER / "random.tflite")
    name = str(refusal.value).partition("--from-tensor ")[2].partition(",")[0]
    build = prepare(FOLDER / "random.tflite", BuildOptions(from_tensor=name))
    assert [tensor.shape for tensor in build.graph.inputs] == [(1, 2), (1, 12)]


def test_a_stateless_lstm():
    assert any("--stateless" in note for note in prepare(FOLDER / "lstm_state.tflite").notes)
    build = check("lstm_state.tflite", stateless=True)
    assert not build.notes and not build.has_state
    assert "--stateless" in export_notes(build.graph)[0]


def test_token_numbers_survive_calibration():
    inputs, wanted = golden("calibrate_tokens")
    options = BuildOptions(calibrate=FOLDER / "calibrate_tokens.calibration.npz")
    graph = prepare(FOLDER / "calibrate_tokens.tflite", options).graph
    (found,), output = evaluate(graph, [inputs]), graph.outputs[0]
    np.testing.assert_allclose((found - float(output.zero_point)) * output.scale, wanted, atol=0.02)


def test_tflm_runs_the_saved_slices_of_five_dimensions():
    graph = prepare(FOLDER / "save_tflite.tflite", BuildOptions(calibrate=FOLDER / "save_tflite.calibration.npz")).graph
    samples = levels(graph, golden("save_tflite")[:1])
    np.testing.assert_array_equal(in_wheel(write_tflite(graph), samples)[0], evaluate(graph, samples)[0])
    assert not export_notes(graph)


def test_a_saved_file_that_tflm_cannot_run_says_so(tmp_path):
    result = tinyarena_host.build(FOLDER / "fft2.tflite", tmp_path / "a.arena", save_tflite=tmp_path / "a.tflite")
    assert "COMPLEX_ABS, RFFT2D, so it needs LiteRT" in result.notes[-1]


@pytest.mark.campaign
def test_a_keras_file():
    require_tensorflow()
    check("keras_file.keras")
