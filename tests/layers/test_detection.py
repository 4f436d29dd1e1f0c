import numpy as np
import pytest

from tests.support.engines import assert_matches
from tests.support.oracles import run_litert, run_tflm
from tests.support.tflite_builder import ModelBuilder

ANCHORS, CLASSES, DETECTIONS = 40, 3, 7


def detector(random, dtype="float32", background=1, labels=1, **options):
    model = ModelBuilder()
    anchors = np.concatenate([random.uniform(0.2, 0.8, (ANCHORS, 2)), random.uniform(0.2, 0.6, (ANCHORS, 2))], axis=1)
    is_float = dtype == "float32"
    operands = [
        model.input((1, ANCHORS, 4), dtype, *(() if is_float else (1 / 64, 128))),
        model.input((1, ANCHORS, CLASSES + background), dtype, *(() if is_float else (1 / 256, 0))),
        model.constant(anchors, dtype) if is_float else model.constant(anchors * 256, dtype, 1 / 256),
    ]
    slots = DETECTIONS * labels
    outputs = [model.output(shape) for shape in [(1, slots, 4), (1, slots), (1, slots), (1,)]]
    fixed = {"y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.0, "nms_iou_threshold": 0.3}
    sizes = {"num_classes": CLASSES, "max_detections": DETECTIONS, "max_classes_per_detection": labels}
    model.op("TFLite_Detection_PostProcess", operands, outputs, **fixed, **sizes, nms_score_threshold=0.5, **options)
    return model.build()


def without_unused_slots(outputs, labels=1):
    """The oracles leave them as they find them."""
    *slots, count = outputs
    for values in slots:
        values[:, int(count[0]) * labels :] = 0
    return outputs


@pytest.mark.parametrize(
    "options",
    [{}, {"background": 0}, {"use_regular_nms": True}, {"use_regular_nms": True, "detections_per_class": 2}],
    ids=str,
)
def test_detections_match_tflm(options):
    random = np.random.default_rng(1)
    data = detector(random, **options)
    shape = (1, ANCHORS, CLASSES + options.get("background", 1))
    # Coarse scores make ties, and the ceilings make many, few and no detections.
    scores = [np.round(random.uniform(0, ceiling, shape) * 16) / 16 for ceiling in (1, 1, 0.8, 0.475, 0.475, 0.4)]
    samples = [[random.normal(size=(1, ANCHORS, 4)).astype(np.float32), each.astype(np.float32)] for each in scores]
    expected = [without_unused_slots(outputs) for outputs in run_tflm(data, samples)]
    assert len({int(outputs[3][0]) for outputs in expected}) > 2
    assert_matches(data, samples, expected, tolerance=1e-6, cpus=not options)


@pytest.mark.parametrize("labels", [1, 2])
def test_quantised_inputs_and_several_labels_match_litert(labels):
    random = np.random.default_rng(2)
    data = detector(random, "uint8", labels=labels)
    samples = [
        [
            random.integers(0, 256, (1, ANCHORS, 4), np.uint8),
            random.permutation(256)[: ANCHORS * 4].astype(np.uint8).reshape(1, ANCHORS, 4),
        ]
        for _ in range(3)
    ]
    expected = [without_unused_slots(outputs, labels) for outputs in run_litert(data, samples)]
    assert_matches(data, samples, expected, tolerance=1e-6, cpus=False)
