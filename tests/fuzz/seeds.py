"""The sound files that the fuzzer damages, by format."""

import io
import zipfile
from pathlib import Path

import numpy as np

from tests.support import graphdef_builder, mindspore_builder
from tests.support.sample_models import FAMILIES, cases
from tests.support.tflite_builder import ModelBuilder, sparse_model
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.project import pipeline

KERAS_EXPORTS = Path(__file__).parents[1] / "keras" / "models"
USER_MODELS = Path(__file__).parents[1] / "user_files" / "models"
ONNX_EXPORTS = Path(__file__).parents[1] / "onnx_models" / "models"
FOREIGN_BUILDERS = {"graphdef": graphdef_builder, "mindspore": mindspore_builder}
QUANTISED = {"int8": ("int8", "int32"), "uint8": ("uint8", "int32"), "int16": ("int8", "int64")}


def seed_files(file_format):
    if file_format in FOREIGN_BUILDERS:
        return list(FOREIGN_BUILDERS[file_format].sample_files().values())
    if file_format == "keras":
        return [(USER_MODELS / "keras_file.keras").read_bytes()]
    makers = {"tflite": _tflite, "circle": _circle, "onnx": _onnx, "arena": _arena}
    return (makers | {"container": _containers, "rare": _rare})[file_format]()


def _tflite():
    exports = [path.read_bytes() for path in sorted(KERAS_EXPORTS.glob("*.tflite"))]
    single = [case.build(constant=index % 4 == 3)[0] for name in FAMILIES for index, case in enumerate(cases(name, 8))]
    return exports + single + 4 * _models(circle=False)


def _circle():
    return [*_models(circle=True), _own_operators()]


def _rare():
    return [path.read_bytes() for path in sorted(USER_MODELS.glob("*.tflite"))]


def _containers():
    source, stream = (USER_MODELS / "c_array.h").read_bytes(), io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(zipfile.ZipInfo("sketch/model.cpp"), source)
        archive.writestr(zipfile.ZipInfo("sketch/model_settings.cpp"), 'char* kCategoryLabels[] = {"a", "b", "c"};')
    with zipfile.ZipFile(exported := io.BytesIO(), "w") as archive:
        for name in ("torch_cnn.onnx", "torch_cnn.onnx.data"):
            archive.writestr(zipfile.ZipInfo(name), (ONNX_EXPORTS / name).read_bytes())
    return [
        exported.getvalue(),
        source,
        stream.getvalue(),
        *((USER_MODELS / name).read_bytes() for name in ("model_zip.zip", "yolo_names.tflite")),
    ]


def _onnx():
    """Without the one whose weights are in a second file."""
    return [path.read_bytes() for path in sorted(ONNX_EXPORTS.glob("*.onnx")) if path.stem != "torch_cnn"]


def _arena():
    sources = [
        _classifier("int8", circle=False),
        _stateful(circle=False),
        (KERAS_EXPORTS / "gru_float32.tflite").read_bytes(),
    ]
    return [arena_of(pipeline.prepare_bytes(source, "seed")) for source in sources]


def _models(circle):
    sparse, _ = sparse_model(np.eye(4, dtype=np.float32), 2, (0, 1), "Uint8Vector", circle)
    classifiers = [_classifier(dtype, circle) for dtype in ("float32", *QUANTISED)]
    return [*classifiers, _stateful(circle), _recurrent(circle), _detector(circle), sparse.build()]


def _classifier(dtype, circle):
    model, random = ModelBuilder(circle), np.random.default_rng(0)
    weight_type, bias_type = QUANTISED.get(dtype, (dtype, dtype))
    scale = 0.05 if dtype in QUANTISED else None

    def op(kind, operands, shape, **options):
        return model.op(kind, operands, [model.tensor(shape, dtype, scale)], **options)

    def weights(*shape, axis=0, stored=weight_type):
        scales = scale and [0.01] * (1 if dtype == "uint8" else shape[axis])
        bias = model.constant(random.integers(0, 8, shape[axis]), bias_type, scale and np.multiply(scales, scale))
        return [model.constant(random.integers(0, 8, shape), stored, scales, axis=axis), bias]

    x = op("TRANSPOSE", [model.input((-1, 2, 5, 5), dtype, scale), model.constant([0, 2, 3, 1])], (1, 5, 5, 2))
    x = op("PAD", [x, model.constant([[0, 0], [1, 0], [1, 0], [0, 0]])], (1, 6, 6, 2))
    x = op("RELU", [op("CONV_2D", [x, *weights(4, 3, 3, 2)], (1, 4, 4, 4), padding="VALID")], (1, 4, 4, 4))
    y = op("DEPTHWISE_CONV_2D", [x, *weights(1, 3, 3, 4, axis=3)], x.shape, depth_multiplier=1)
    x = op("AVERAGE_POOL_2D", [op("ADD", [x, y], x.shape)], x.shape, filter_width=2, filter_height=2)
    x = op("MEAN", [op("MUL", [x, y], x.shape), model.constant([1, 2])], (1, 4))
    x = op("FULLY_CONNECTED", [x, *weights(3, 4, stored="int4" if dtype == "int8" else weight_type)], (1, 3))
    encoding = {"int8": (1 / 256, -128), "uint8": (1 / 256, 0), "int16": (1 / 32768, 0)}.get(dtype, ())
    model.op("SOFTMAX", [x], [model.output((1, 3), dtype, *encoding)])
    model.signature("main", model)
    return model.build()


def _stateful(circle):
    model = ModelBuilder(circle)
    start, negate, keep = model.subgraph(), model.subgraph(), model.subgraph()
    handle = start.op("VAR_HANDLE", [], [start.tensor((), "resource")], shared_name="total")
    start.op("ASSIGN_VARIABLE", [handle, start.constant([1.0, 2.0])], [])
    negate.op("NEG", [negate.input((2,))], [negate.output((2,))])
    keep.output(keep.input((2,)))
    model.op("CALL_ONCE", [], [], init_subgraph_index=start.index)
    handle = model.op("VAR_HANDLE", [], [model.tensor((), "resource")], shared_name="total")
    operands = [model.input((1,), "bool"), model.op("READ_VARIABLE", [handle], [model.tensor((2,))])]
    total = model.op(
        "IF", operands, [model.output((2,))], then_subgraph_index=negate.index, else_subgraph_index=keep.index
    )
    model.op("ASSIGN_VARIABLE", [handle, total], [])
    return model.build()


def _ones(model, *shape):
    return model.constant(np.full(shape, 0.25, np.float32))


def _recurrent(circle):
    model = ModelBuilder(circle)
    weights = [_ones(model, 3, depth) for depth in (2, 3) for _ in range(4)]
    biases, states = [_ones(model, 3) for _ in range(4)], [model.variable((1, 3)) for _ in range(2)]
    operands = [model.input((1, 2, 2)), *weights, *[None] * 3, *biases, None, None, *states, *[None] * 4]
    x = model.op("UNIDIRECTIONAL_SEQUENCE_LSTM", operands, [model.tensor((1, 2, 3))], fused_activation_function="TANH")
    x = model.op("RESHAPE", [x, model.constant([1, 6])], [model.tensor((1, 6))])
    operands = [x, _ones(model, 4, 6), _ones(model, 4, 3), _ones(model, 2), model.variable((1, 12))]
    model.op("SVDF", operands, [model.output((1, 2))], rank=2)
    return model.build()


def _detector(circle):
    model = ModelBuilder(circle)
    operands = [model.input((1, 5, 4)), model.input((1, 5, 3)), _ones(model, 5, 4)]
    options = {"max_detections": 2, "max_classes_per_detection": 1, "num_classes": 2, "nms_score_threshold": 0.1}
    options |= {"nms_iou_threshold": 0.5, "y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0}
    model.op("TFLite_Detection_PostProcess", operands, [model.output(()) for _ in range(4)], **options)
    window = [model.input((1, 8), "int16"), model.constant([9] * 8, "int16")]
    x = model.op("SignalWindow", window, [model.tensor((1, 8), "int16")], shift=2)
    model.op("SignalRfft", [x], [model.output((1, 10), "int16")], T=7, fft_length=8)
    return model.build()


def _own_operators():
    model = ModelBuilder(circle=True)
    x = model.input((1, 2, 2, 4))
    for kind, count in (("INSTANCE_NORM", 2), ("RMS_NORM", 1), ("ROPE", 2)):
        x = model.op(kind, [x, *(_ones(model, 4) for _ in range(count))], [model.tensor(x.shape)])
    x = model.op("RESHAPE", [x, model.constant([4, 1, 4])], [model.tensor((4, 1, 4))])
    constants = [_ones(model, *shape) for shape in ((6, 4), (6,), (6, 2), (6,), (1, 2))]
    model.op("GRU", [x, *constants], [model.output((1, 1, 2))])
    return model.build()
