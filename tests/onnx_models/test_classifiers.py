"""scikit-learn's classes reach the user by name, whether they are strings or any numbers."""

import numpy as np
import pytest

import tinyarena_host
from tests.onnx_models.building import Model
from tests.onnx_models.running import MODELS, build_of, run_onnxruntime
from tinyarena.audio import Listener
from tinyarena_host.compiler.simulator import simulate
from tinyarena_host.graph.errors import TinyArenaError

ROWS = np.random.default_rng(3).normal(size=(12, 1, 5)).astype(np.float32)


@pytest.mark.parametrize("name", ["forest", "tree", "boosted_of_two", "logistic", "linear_svc", "mlp", "mlp_of_two"])
def test_top_run_and_eval_name_the_class(name, tmp_path):
    path = MODELS / f"sklearn_{name}.onnx"
    answers = run_onnxruntime(path, [[row] for row in ROWS])
    classes = [str(label.item()) for label, _ in answers]
    best = [max(scores[0].values() if isinstance(scores, list) else scores[0]) for _, scores in answers]
    lines = [",".join([*map(repr, row[0].tolist()), label]) for row, label in zip(ROWS, classes, strict=True)]
    (tmp_path / "data.csv").write_text("\n".join(["a,b,c,d,e,label", *lines]), encoding="utf-8")

    with simulate(build_of(path), "python") as model:
        model.predict(ROWS[0])
        assert model.top(2)[0] == (classes[0], pytest.approx(best[0], abs=1e-5)) and len(model.top(2)) == 2
    found = tinyarena_host.run(path, tmp_path / "data.csv", engine="python").top
    assert found == [(label, pytest.approx(score, abs=1e-5)) for label, score in zip(classes, best, strict=True)]
    assert tinyarena_host.eval(path, tmp_path / "data.csv", engine="python").accuracy == 1


@pytest.mark.parametrize("name", ["forest", "tree"])
def test_the_class_alone_is_still_named_rightly(name):
    path = MODELS / f"sklearn_{name}.onnx"
    with simulate(build_of(path, to_tensor="output_label"), "python") as model:
        for row, (label, _) in zip(ROWS, run_onnxruntime(path, [[row] for row in ROWS]), strict=True):
            model.predict(row)
            assert str(model.top(1)[0][0]) == str(label.item())


def linear(names, features=2):
    """Its class is that of the largest among the first features."""
    model, kind = Model(), "strings" if isinstance(names[0], str) else "ints"
    attributes = {"coefficients": np.eye(len(names), features).ravel().tolist(), f"classlabels_{kind}": names}
    source = model.input(model.normal(1, features))
    return model.proto(*model.node("ai.onnx.ml.LinearClassifier", source, outputs=2, **attributes))


@pytest.mark.parametrize("names", [[1, 2], ["1", "2"], [-1, 1]])
def test_classes_that_are_numbers_are_never_taken_for_places(names, tmp_path):
    path, data, rows = tmp_path / "model.onnx", tmp_path / "data.npz", np.float32([[3, 0], [0, 3], [2, 1]])
    path.write_bytes(linear(names).SerializeToString())
    classes = np.int64(names)[[0, 1, 0]]
    for dtype in (np.int64, np.float32):
        np.savez(data, in0=rows, labels=classes.astype(dtype))
        assert tinyarena_host.eval(path, data, engine="python").accuracy == 1
    alone = tinyarena_host.run(path, data, engine="python", to_tensor="y0")
    assert alone.outputs[0].ravel().tolist() == classes.tolist()
    np.savez(data, in0=rows, labels=[0, 1, 0])
    with pytest.raises(TinyArenaError, match="labels that the model lacks: '0'"):
        tinyarena_host.eval(path, data, engine="python")


def test_a_listener_judges_the_scores_after_the_class():
    model = linear(["low", "middle", "high"], 3)
    build = build_of(model, frontend="waveform", hop=3, threshold=0.4, smoothing=1)
    with simulate(build, "python") as loaded:
        listener = Listener(loaded)
        assert list(listener.feed(np.int16([0, 0, 30000] * 4).tobytes())) == ["high"]


def test_class_names_are_not_computed_with():
    model = Model()
    attributes = {"coefficients": [1.0, -1.0], "classlabels_strings": ["3", "5"]}
    label, _ = model.node("ai.onnx.ml.LinearClassifier", model.input(model.normal(1, 1)), outputs=2, **attributes)
    with pytest.raises(TinyArenaError, match="Cast 'y1': it computes with class names"):
        build_of(model.proto(model.node("Cast", label, to=1)))
