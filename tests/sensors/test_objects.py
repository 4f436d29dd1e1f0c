"""A detector's objects agree with a decoding in numpy, on every engine and on the boards."""

import itertools
from pathlib import Path

import numpy as np
import pytest

import tinyarena_host
from tests.support.oracles import run_litert
from tests.support.tflite_builder import ModelBuilder
from tinyarena import ArenaError
from tinyarena.frames import Frames
from tinyarena_host import TinyArenaError
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.compiler.simulator import simulate
from tinyarena_host.project.options import BuildOptions
from tinyarena_host.project.pipeline import prepare_bytes

WIDTH, HEIGHT = 48, 32
NAMES = ["background", "ant", "bee", "cat", "dog"]


def passing_model(shape, dtype="float32", largest=1.0):
    """It takes a picture, and gives its second input as the detector's output."""
    model = ModelBuilder()
    picture = model.input((1, HEIGHT, WIDTH, 3), "int8", 1 / 255, -128)
    levels = np.iinfo(dtype) if dtype != "float32" else None
    encoding = (largest / (levels.max - levels.min + 1), levels.min) if levels else ()
    encoding = (largest / 32768, 0) if dtype == "int16" else encoding
    model.op(
        "RESHAPE",
        [model.input(shape, dtype, *encoding), model.constant(list(shape))],
        [model.output(shape, dtype, *encoding)],
    )
    corner = [picture, model.constant([0] * 4), model.constant([1] * 4)]
    model.op("SLICE", corner, [model.output((1, 1, 1, 1), "int8", 1 / 255, -128)])
    return model.build()


def stored(values, tensor):
    """The tensor's elements for these real numbers, and the real numbers that they stand for."""
    if not tensor.scale:
        return values.astype(np.float32), values.astype(np.float32).astype(float)
    limits = np.iinfo(tensor.dtype)
    elements = np.clip(np.round(values / tensor.scale) + tensor.zero_point, limits.min, limits.max)
    return elements.astype(tensor.dtype), (elements - tensor.zero_point) * tensor.scale


def decode_grid(scores, threshold):
    rows, columns, classes = scores.shape
    found = []
    for label in range(1, classes):
        cells = set(zip(*np.nonzero(scores[..., label] >= threshold), strict=True))
        while cells:
            blob = [cells.pop()]
            for y, x in blob:
                near = set(itertools.product((y - 1, y, y + 1), (x - 1, x, x + 1))) & cells
                cells -= near
                blob += near
            (top, left), (high, wide) = np.min(blob, axis=0), np.ptp(blob, axis=0) + 1
            box = np.array([left, top, wide, high]) * ([WIDTH / columns, HEIGHT / rows] * 2)
            found.append((label, max(scores[y, x, label] for y, x in blob), *box))
    return found


def clipped(left, top, right, bottom):
    (left, right), (top, bottom) = np.clip([left, right], 0, WIDTH), np.clip([top, bottom], 0, HEIGHT)
    return left, top, right - left, bottom - top


def decode_yolo(rows, has_objectness, unit, threshold, overlap):
    by_class = rows[:, 4 + has_objectness :]
    labels, scores = by_class.argmax(axis=1), by_class.max(axis=1) * (rows[:, 4] if has_objectness else 1)
    corners = np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2]) * [*unit, *unit]

    def share(one, other):
        common = np.prod(np.maximum(np.minimum(one[2:], other[2:]) - np.maximum(one[:2], other[:2]), 0))
        return common / (np.prod(one[2:] - one[:2]) + np.prod(other[2:] - other[:2]) - common)

    kept = []
    for index in np.argsort(-scores, kind="stable"):
        rivals = (corners[other] for other in kept if labels[other] == labels[index])
        if scores[index] >= threshold and all(share(corners[index], rival) <= overlap for rival in rivals):
            kept.append(index)
    return [(labels[index], scores[index], *clipped(*corners[index])) for index in kept]


def grid_case(rng, dtype):
    rows, columns = ((4, 6), (8, 12), (2, 3))[rng.integers(3)]
    classes, is_planar = int(rng.integers(2, 6)), rng.random() < 0.3
    shape = (1, classes, rows, columns) if is_planar else (1, rows, columns, classes)
    build = prepare_bytes(passing_model(shape, dtype), "grid", BuildOptions(detector="fomo"))
    values, reals = stored(rng.random(shape) ** 2, build.graph.inputs[1])
    return build, values, decode_grid(np.moveaxis(reals[0], 0, 2) if is_planar else reals[0], 0.5)


def yolo_case(kind, rng, dtype):
    """Exports for TFLite have boxes in fractions of the picture, and those for ONNX in pixels."""
    has_objectness, classes = kind == "yolov5", int(rng.integers(1, 5))
    anchors = (6 * 4 + 3 * 2 + 2 * 1) * (3 if has_objectness else 1)
    in_pixels = dtype in ("float32", "int16") and rng.random() < 0.5
    rows = rng.random((anchors, 4 + has_objectness + classes))
    rows[:, 2:4] = 0.2 + rows[:, 2:4] / 2
    rows[:, :4] *= [WIDTH, HEIGHT] * 2 if in_pixels else 1
    is_by_anchor = has_objectness != (rng.random() < 0.3)
    shape = (1, *(rows if is_by_anchor else rows.T).shape)
    build = prepare_bytes(passing_model(shape, dtype, 64 if in_pixels else 1), kind, BuildOptions(detector=kind))
    values, reals = stored(rows, build.graph.inputs[1])
    expected = decode_yolo(reals, has_objectness, (1, 1) if in_pixels else (WIDTH, HEIGHT), 0.5, 0.45)
    return build, (values if is_by_anchor else values.T), expected


def ssd_model(rng, regular, order):
    model, count, classes = ModelBuilder(), 30, 3
    model.output(
        model.op(
            "RELU", [model.input((1, HEIGHT, WIDTH, 3), "float32")], [model.tensor((1, HEIGHT, WIDTH, 3), "float32")]
        )
    )
    encodings = model.constant(rng.normal(0, 1, (1, count, 4)).astype(np.float32))
    anchors = model.constant(np.hstack([rng.random((count, 2)), rng.uniform(0.2, 0.5, (count, 2))]).astype(np.float32))
    results = [model.tensor(shape, "float32") for shape in ((1, 10, 4), (1, 10), (1, 10), (1,))]
    options = {"max_detections": 10, "max_classes_per_detection": 1, "num_classes": classes, "use_regular_nms": regular}
    options |= {"nms_score_threshold": 0.1, "nms_iou_threshold": 0.5, "y_scale": 10.0, "x_scale": 10.0}
    options |= {"h_scale": 5.0, "w_scale": 5.0, "detections_per_class": 10}
    scores = model.input((1, count, classes + 1), "float32")
    model.op("TFLite_Detection_PostProcess", [encodings, scores, anchors], results, **options)
    for index in order:
        model.output(results[index])
    return model.build()


def ssd_case(rng, _, **options):
    order = rng.permutation(4)
    data = ssd_model(rng, bool(rng.integers(2)), order)
    values = (rng.random((1, 30, 4)) ** 6).astype(np.float32)
    (outputs,) = run_litert(data, [[np.zeros((1, HEIGHT, WIDTH, 3), np.float32), values]])
    boxes, classes, scores, count = (outputs[1 + list(order).index(index)][0] for index in range(4))
    corners = boxes[:, [1, 0, 3, 2]] * ([WIDTH, HEIGHT] * 2)
    expected = [(int(classes[at]), scores[at], *clipped(*corners[at])) for at in range(int(count)) if scores[at] >= 0.5]
    return prepare_bytes(data, "ssd", BuildOptions(**options)), values, expected


CASES = {
    "fomo": grid_case,
    "yolov5": lambda rng, dtype: yolo_case("yolov5", rng, dtype),
    "yolov8": lambda rng, dtype: yolo_case("yolov8", rng, dtype),
    "ssd": ssd_case,
}


def assert_same_objects(found, expected):
    """Objects with equal scores may come in any order."""
    assert expected and len(found) == len(expected)
    assert [each[1] for each in found] == sorted((each[1] for each in found), reverse=True)
    in_order = [sorted(objects, key=lambda each: (each[0], *np.round(each[2:], 1))) for objects in (found, expected)]
    np.testing.assert_allclose(*in_order, rtol=1e-5, atol=1e-3)


def detect(build, values, engine="auto"):
    with simulate(build, engine) as model:
        model.inputs[1].data[:] = values.tobytes()
        model.invoke()
        return model.detect()


@pytest.mark.parametrize("seed", [*range(8), *(pytest.param(s, marks=pytest.mark.campaign) for s in range(8, 100))])
@pytest.mark.parametrize("kind", CASES)
def test_objects_agree_with_numpy(kind, seed):
    build, values, expected = CASES[kind](np.random.default_rng(seed), ("int8", "float32", "uint8", "int16")[seed % 4])
    found = detect(build, values)
    assert_same_objects(found, expected)
    assert detect(build, values, "python") == found


@pytest.mark.parametrize(
    "name, arch", [("pico", "armv6m"), ("rv32", "rv32imc"), ("xtensa", "xtensawin"), ("m4", "armv7emsp"), ("old", None)]
)
def test_objects_on_the_boards(name, arch, get_board):
    board = get_board(name)
    for kind in CASES if name == "pico" else ("fomo", "yolov8"):
        build, values, expected = CASES[kind](np.random.default_rng(4), "int8")
        board.put_files({"a.arena": arena_of(build, [arch] if arch else []), "values": values.tobytes()})
        board.reset()
        board.run("from tinyarena import Model\nm = Model('a.arena')\nopen('values', 'rb').readinto(m.inputs[1].data)")
        assert_same_objects(board.value("m.invoke() or m.detect()"), expected)


def grid_file(folder, labels):
    (folder / "m.tflite").write_bytes(passing_model((1, 4, 6, 3)))
    (folder / "labels.txt").write_text("\n".join(labels))
    return folder / "m.tflite", folder / "labels.txt"


@pytest.mark.filterwarnings("ignore:The")
@pytest.mark.parametrize("labels, detector", [(NAMES[:3], None), (NAMES[:3], "fomo"), (NAMES[1:3], "FOMO")])
def test_a_grid_has_labels_with_or_without_its_background(labels, detector, tmp_path):
    path, names = grid_file(tmp_path, labels)
    model, scores = tinyarena_host.load(path, labels=names, detector=detector), np.zeros((4, 6, 3), np.float32)
    scores[..., 0], scores[1, 2, 2], scores[2, 3, 2], scores[3, 0, 1] = 1, 0.75, 0.5, 0.625
    model.inputs[1].data[:] = scores.tobytes()
    model.invoke()
    assert model.detect() == [("bee", 0.75, 16, 8, 16, 16), ("ant", 0.625, 0, 24, 8, 8)]
    assert model.detect(0.7) == [("bee", 0.75, 16, 8, 8, 8)]

    # The middle 120 × 80 of a frame of 120 × 120, and then a crop that stretches.
    assert Frames(model, 120, 120, "grey").in_frame(model.detect()[0]) == ("bee", 0.75, 40, 40, 40, 40)
    assert Frames(model, 160, 120, "grey", crop=(10, 20, 96, 32)).in_frame((16, 8, 16, 16)) == (42, 28, 32, 16)


@pytest.mark.parametrize("first", [[], ["???"]])
def test_ssd_has_labels_with_or_without_a_first_line_for_the_background(first, tmp_path):
    (tmp_path / "labels.txt").write_text("\n".join([*first, *NAMES[1:4]]))
    build, values, expected = ssd_case(np.random.default_rng(0), None, labels=tmp_path / "labels.txt")
    assert [each[0] for each in detect(build, values)] == [NAMES[1 + each[0]] for each in expected]


@pytest.mark.parametrize("shape, has_objectness", [((1, 7, 32), False), ((1, 96, 8), True)])
def test_yolo_is_recognised_by_its_labels_and_anchors(shape, has_objectness, tmp_path):
    (tmp_path / "labels.txt").write_text("\n".join(NAMES[1:4]))
    build = prepare_bytes(passing_model(shape), "m", BuildOptions(labels=tmp_path / "labels.txt"))
    values = np.random.default_rng(0).random(shape, np.float32)
    expected = decode_yolo(values[0] if has_objectness else values[0].T, has_objectness, (WIDTH, HEIGHT), 0.5, 0.45)
    assert_same_objects([(NAMES.index(each[0]) - 1, *each[1:]) for each in detect(build, values)], expected)


def test_calibration_keeps_the_scores_beside_boxes_in_pixels(tmp_path):
    model, rng = ModelBuilder(), np.random.default_rng(0)
    picture = model.input((1, HEIGHT, WIDTH, 3))
    weights = model.constant(np.float32(rng.normal(0, 0.2, (7, 8, 8, 3))))
    cells = model.tensor((1, 4, 6, 7))
    model.op("CONV_2D", [picture, weights, model.constant([0.0] * 7)], [cells], stride_h=8, stride_w=8)
    rows = model.op("RESHAPE", [cells, model.constant([1, 24, 7])], [model.tensor((1, 24, 7))])
    rows = model.op("LOGISTIC", [rows], [model.tensor((1, 24, 7))])
    parts = [model.tensor((1, 24, size)) for size in (4, 3)]
    model.op("SPLIT_V", [rows, model.constant([4, 3]), model.constant(2)], parts, num_splits=2)
    boxes = model.op("MUL", [parts[0], model.constant([48.0])], [model.tensor((1, 24, 4))])
    model.op("CONCATENATION", [boxes, parts[1]], [model.output((1, 24, 7))], axis=2)
    (tmp_path / "m.tflite").write_bytes(model.build())
    data, pictures = tmp_path / "x.npz", rng.random((12, 1, HEIGHT, WIDTH, 3), np.float32)
    np.savez(data, in0=pictures)
    wanted = np.array(run_litert(model.build(), [[each] for each in pictures]))[:, 0]
    result = tinyarena_host.run(tmp_path / "m.tflite", data, calibrate=data, detector="yolov8")
    assert np.abs(result.values[0] - wanted)[..., 4:].max() < 0.03 and np.abs(result.values[0] - wanted).max() < 1.5


def test_an_output_whose_steps_are_too_coarse_for_scores_gets_a_warning():
    for largest in (1, 64):
        build = prepare_bytes(passing_model((1, 7, 32), "int8", largest), "m", BuildOptions(detector="yolov8"))
        assert any("too coarse" in note for note in build.notes) == (largest == 64)


def test_a_yolo_of_another_kind_is_not_read_in_silence():
    for kind in ("yolov5", "yolov8"):
        notes = prepare_bytes(passing_model((1, 7, 32)), "m", BuildOptions(detector=kind)).notes
        assert any("check the kind" in note for note in notes) == (kind == "yolov5")
    model = ModelBuilder()
    rows = model.op("RESHAPE", [model.input((1, 8, 8, 3)), model.constant([1, 24, 8])], [model.tensor((1, 24, 8))])
    model.op("TOPK_V2", [rows, model.constant(6)], [model.output((1, 24, 6)), model.tensor((1, 24, 6), "int32")])
    with pytest.raises(TinyArenaError, match="without suppression"):
        prepare_bytes(model.build(), "m", BuildOptions(detector="yolov8"))


def test_the_grid_of_the_user_files_gives_objects_with_places():
    folder = Path(__file__).parents[1] / "user_files" / "models"
    model, golden = folder / "grid_labels.tflite", folder / "grid_labels.golden.npz"
    names = (folder / "grid_labels.txt").read_text().split()
    result = tinyarena_host.run(model, golden, labels=folder / "grid_labels.txt")
    for found, grid in zip(result.objects, np.load(golden)["out0"], strict=True):
        scale = [1, 1, *[WIDTH / 16, HEIGHT / 16] * 2]  # the decoding takes the picture to be this file's usual size
        found = [np.multiply((names.index(each[0]), *each[1:]), scale) for each in found]
        assert_same_objects(found, decode_grid((grid[0] + 128.0) / 256, 0.5))


def test_an_arena_stays_a_detector(tmp_path):
    build, values, expected = yolo_case("yolov8", np.random.default_rng(0), "int8")
    assert_same_objects(detect(prepare_bytes(arena_of(build), "again"), values), expected)


@pytest.mark.parametrize(
    "shape, detector, labels, message",
    [
        ((1, 4), "yolov8", 0, "needs decoded boxes of the shape"),
        ((1, 4, 6, 3), "ssd", 0, "needs the four outputs of"),
        ((1, 10), "fomo", 0, "needs a grid"),
        ((1, 7, 32), "yolov8", 5, "has 5 labels, but the detector has 3 classes"),
        ((1, 7, 30), None, 3, "For a detector, add --detector"),
    ],
)
def test_a_detector_of_another_kind_is_refused(shape, detector, labels, message, tmp_path):
    (tmp_path / "labels.txt").write_text("\n".join(NAMES[:labels]))
    options = BuildOptions(detector=detector, labels=tmp_path / "labels.txt" if labels else None)
    with pytest.raises(TinyArenaError, match=message):
        prepare_bytes(passing_model(shape), "m", options)


def test_detect_on_another_model_names_the_option():
    with pytest.raises(ArenaError, match="--detector"):
        simulate(prepare_bytes(passing_model((1, 4)), "m")).detect()
