"""--softmax on maps of logits, whose classes lie where the model's last layer has its channels."""

import numpy as np
import pytest

from tests.onnx_models.building import Model, kinds
from tests.onnx_models.running import build_of, difference, outputs_of, run_onnxruntime


def map_of_logits(classes, sizes):
    model = Model(seed=classes)
    weights = model.normal(classes, 3, *[1] * len(sizes))
    return model, model.node("Conv", model.input(model.normal(1, 3, *sizes)), weights)


def check(model, logits, probabilities, share=1e-3, **options):
    ((wanted,),) = run_onnxruntime(model.proto(probabilities), [model.sample])
    build = build_of(model.proto(logits), softmax=True, **options)
    source, result = build.graph.inputs[0], build.graph.outputs[0]
    sample = model.sample[0]
    if source.quantisation:
        sample = np.rint(sample / source.scale + source.zero_point).clip(-128, 127).astype(source.dtype)
    (found,) = outputs_of(build, [sample])
    real = (found.astype(np.float32) - result.zero_point) * np.float32(result.scale or 1)
    assert difference(real, wanted, share) is None
    return build


@pytest.mark.parametrize("sizes", [(4, 4), (5, 6), (1, 6), (7,), (2, 3, 4)])
@pytest.mark.parametrize("classes", [2, 4])
def test_channels_first(classes, sizes):
    model, logits = map_of_logits(classes, sizes)
    assert kinds(check(model, logits, model.node("Softmax", logits, axis=1))).count("TRANSPOSE") <= 2


def test_channels_that_the_model_moves_last():
    model, logits = map_of_logits(3, (4, 5))
    logits = model.node("Transpose", logits, perm=[0, 2, 3, 1])
    check(model, logits, model.node("Softmax", logits, axis=-1))


def test_a_map_that_the_model_flattens_is_one_row():
    model, logits = map_of_logits(3, (2, 2))
    logits = model.node("Flatten", logits)
    check(model, logits, model.node("Softmax", logits, axis=-1))


def test_a_map_of_single_logits():
    model, logits = map_of_logits(1, (4, 5))
    check(model, logits, model.node("Sigmoid", logits))


def test_a_quantised_map(tmp_path):
    model, logits = map_of_logits(3, (4, 5))
    np.save(tmp_path / "typical.npy", model.sample[0])
    check(model, logits, model.node("Softmax", logits, axis=1), 0.05, calibrate=tmp_path / "typical.npy")


@pytest.mark.parametrize("kind, attributes", [("Softmax", {"axis": 1}), ("Sigmoid", {})])
def test_a_map_of_probabilities_is_left_alone(kind, attributes):
    model, logits = map_of_logits(3, (4, 5))
    probabilities = model.node(kind, logits, **attributes)
    assert "changed nothing" in check(model, probabilities, probabilities).notes[0]


def test_a_row_beside_state_that_is_fed_back():
    model = Model()
    state = model.node("Add", model.input(model.normal(1, 4)), model.input(np.zeros((1, 4), np.float32)))
    logits = model.node("MatMul", state, model.normal(4, 3))
    ((wanted,),) = run_onnxruntime(model.proto(model.node("Softmax", logits)), [model.sample])
    build = build_of(model.proto(state, logits), softmax=True, feed_back=f"{state}=x1")
    assert [output.name for output in build.graph.outputs] == [logits] and "TRANSPOSE" not in kinds(build)
    assert difference(outputs_of(build, model.sample[:1])[0], wanted) is None
