"""Makes the models in mindspore/, each with the outputs of MindSpore Lite's own runtime.

    python -m tests.foreign.make_mindspore PYTHON [NAME ...]

PYTHON is a Python 3.7 with mindspore-lite 2.0.0. The fixtures have the form of those in graphdefs/. Some models come
from MindSpore's converter. The others are built here, to reach operators that it makes from Caffe, ONNX or MindIR.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.support.mindspore_builder import NCHW, NHWC, MindSporeBuilder
from tests.support.oracles import run_litert
from tests.support.tflite_builder import ModelBuilder

HERE = Path(__file__).parent
KERAS = HERE.parent / "keras" / "models"
SAMPLES = 2
random = np.random.default_rng(0)


def weights(*shape):
    return random.normal(0, 0.5, shape).astype(np.float32)


def long(value):
    return "Int64", value


def activations(m, x):
    for name in ("RELU", "SIGMOID", "RELU6", "TANH", "HSWISH", "HSIGMOID", "SWISH", "GELU", "SOFTPLUS"):
        yield m.node("Activation", [x], activation=name)
    yield m.node("Activation", [x], activation="GELU", approximate=True)
    yield m.node("Activation", [x], activation="LEAKY_RELU", alpha=0.3)
    yield m.node("Activation", [x], activation="ELU", alpha=0.7)
    yield m.node("Activation", [x], activation="HARD_TANH", min=-0.5, max=2.0)
    yield m.node("Clip", [x], min=0.0, max=6.0)
    yield m.node("PReLUFusion", [x, weights(4)])
    yield m.node("PReLUFusion", [x, weights(1)], slots={0: ("Bool", True)})
    yield m.node("Softmax", [x], axes=[1])
    yield m.node("LogSoftmax", [x], axis=-1)
    for kind in ("Abs", "Ceil", "Cos", "Floor", "Neg", "Round", "Sin", "Square", "Erf"):
        yield m.node(kind, [x])
    for kind in ("Log", "Sqrt", "Rsqrt", "Reciprocal"):
        yield m.node(kind, [m.node("AddFusion", [m.node("Abs", [x]), [0.5]])])
    yield m.node("ExpFusion", [x])
    yield m.node("ExpFusion", [x], shift=1.0)
    yield m.node("PowFusion", [x, [3.0]], scale=0.5, shift=1.0)


def arithmetic(m, x):
    for kind in ("AddFusion", "SubFusion", "MulFusion", "DivFusion"):
        # The runtime ignores the activation of the other two.
        yield m.node(kind, [x, weights(6, 1)], activation="RELU6" if kind in ("AddFusion", "MulFusion") else "NONE")
    for kind in ("RealDiv", "Maximum", "Minimum", "SquaredDifference", "FloorDiv", "FloorMod", "BiasAdd"):
        yield m.node(kind, [x, weights(4)])
    for mode in ("MUL", "ADD", "MAXIMUM"):
        yield m.node("Eltwise", [x, weights(1, 5, 6, 4)], mode=mode)
    yield m.node("AddN", [x, x, weights(1, 5, 6, 4)])
    mask = m.node("Greater", [x, weights(1, 5, 6, 4)], [m.tensor(dtype="bool")])
    yield m.node("Where", [mask, x, m.node("Neg", [x])])
    yield m.node("Cast", [mask, [43]])
    yield m.node("ScaleFusion", [x, weights(4), weights(4)], axis=-1, activation="RELU")
    yield m.node("ScaleFusion", [x, weights(5, 6)], axis=1)
    yield m.node("BatchNorm", [x, weights(4), abs(weights(4))], epsilon=0.01)
    yield m.node("FusedBatchNorm", [x, weights(4), weights(4), weights(4), abs(weights(4))])
    yield m.node("LayerNormFusion", [x, weights(4), weights(4)], axis=3, slots={2: ("Bool", True), 3: long(3)})
    first = m.node("Transpose", [x, [0, 3, 1, 2]], [m.tensor(layout=NCHW)])
    yield m.node("InstanceNorm", [first, weights(4), weights(4)], [m.tensor(layout=NCHW)], epsilon=0.001)
    yield m.node("L2NormalizeFusion", [x], axes=[-1], epsilon=1e-6)
    yield m.node("LRN", [x], radius=1, bias=2.0, alpha=0.3, beta=0.75)
    for mode in ("MEAN", "MAX", "MIN", "PROD", "SUM"):
        yield m.node("ReduceFusion", [x, [1, -1]], mode=mode, keep_dims=mode < "P")
    for mode in ("SUM_SQUARE", "ABSOLUTE_SUM"):  # the runtime overwrites the input of these
        yield m.node("ReduceFusion", [m.node("Neg", [x]), [2]], mode=mode)
    yield m.node("ReduceFusion", [x, [2]], mode="SUM", to_end=True, factor=0.5)
    yield m.node("ArgMaxFusion", [x], [m.tensor(dtype="int32")], axis=-1)
    yield m.node("ArgMinFusion", [x], [m.tensor(dtype="int32")], axis=1, top_k=1, keep_dims=True)
    yield m.node("ArgMaxFusion", [x], axis=2, gives_value=True)
    yield m.node("CumSum", [x, [2]], exclusive=True, reverse=True)


def movement(m, x):
    yield m.node("Reshape", [x, [0, -1, 3]])
    yield m.node("Flatten", [x])
    yield m.node("Unsqueeze", [m.node("Squeeze", [x], axes=[0])], axes=[1, 4])
    yield m.node("ExpandDims", [x, [-1]])
    yield m.node("Transpose", [x, [2, 0, 3, 1]])
    yield m.node("Concat", [x, weights(1, 5, 2, 4)], axis=-2)
    yield m.node("Stack", [x, weights(1, 5, 6, 4)], axis=2)
    yield m.node("Unstack", [x], [m.tensor() for _ in range(4)], axis=3)[2]
    yield m.node("Split", [x], [m.tensor(), m.tensor()], sizes=[2, -1], axis=1, slots={0: long(2)})[1]
    yield m.node("Split", [x], [m.tensor(), m.tensor()], axis=2, slots={0: long(2)})[1]
    yield m.node("SliceFusion", [x, [0, 1, 2, 0], [1, 3, -1, 2]], axes=[0, 1, 2, 3])
    yield m.node("Crop", [x, weights(1, 5, 3, 2)], axis=2, offsets=[1])
    yield m.node("StridedSlice", [x, [0, 1, 5, 2], [1, 0, 1, 3], [1, 2, -2, 1]], shrink_axis_mask=8, end_mask=2)
    yield m.node("StridedSlice", [x, [1, -3], [4, 99], [1, 2], [2, 1]])
    yield m.node("ReverseV2", [x], axes=[1, 3])
    yield m.node("Gather", [x, [[3, 0], [1, 1]], [2]])
    yield m.node("GatherNd", [x, [[0, 1], [0, 4]]])
    for mode in ("CONSTANT", "REFLECT", "SYMMETRIC"):
        yield m.node("PadFusion", [x, [[0, 0], [1, 2], [3, 0], [0, 0]]], mode=mode, value=1.5)
    yield m.node("TileFusion", [x, [1, 2, 1, 3]], axes=[0, 1, 2, 3])
    yield m.node("BroadcastTo", [x], shape=[2, 5, 6, 4])
    shape = m.node("Shape", [x], [m.tensor(dtype="int32")])
    yield m.node("AddFusion", [x, m.node("Fill", [[2.5], shape])])
    yield m.node("AddFusion", [x, m.node("ConstantOfShape", [shape], type=43, value=[0.5])])
    batches = m.node("SpaceToBatchND", [x], block=[2, 2], amounts=[[0, 1], [2, 0]])
    yield m.node("BatchToSpace", [batches], block=[2, 2], amounts=[[1, 0], [0, 1]])
    yield m.node("SpaceToDepth", [m.node("DepthToSpace", [x], block=2, format=NHWC)], block=2, format=NHWC)


def windows(m, x):
    def convolve(kind, filters, outputs, groups=1, strides=(1, 1), dilations=(1, 1), pads=(0, 0, 0, 0), **more):
        first = 8 if kind == "Conv2DFusion" else 9
        shape = {"kernel": filters.shape[1:3], "strides": strides, "dilations": dilations, "pads": pads}
        slots = {first: long(4), first + 1: long(outputs)}
        return m.node(kind, [x, filters, weights(outputs)], format=NHWC, groups=groups, slots=slots, **shape, **more)

    yield convolve("Conv2DFusion", weights(3, 3, 2, 4), 3, strides=(2, 1), padding="SAME", activation="RELU6")
    yield convolve("Conv2DFusion", weights(3, 3, 3, 4), 3, strides=(2, 2), pads=(1, 1, 2, 0))
    yield convolve("Conv2DFusion", weights(2, 2, 2, 4), 2, dilations=(2, 3), padding="VALID")
    yield convolve("Conv2DFusion", weights(4, 3, 3, 1), 4, groups=4, pads=(1, 1, 1, 1))
    yield convolve("Conv2DFusion", weights(6, 1, 3, 2), 6, groups=2, padding="SAME")
    transposed = "Conv2dTransposeFusion"
    yield convolve(transposed, weights(4, 3, 3, 2), 2, strides=(2, 2), padding="SAME", extra=(0, 0), activation="RELU")
    yield convolve(transposed, weights(4, 2, 3, 2), 2, strides=(2, 1), padding="VALID", extra=(0, 0))
    yield convolve(transposed, weights(4, 3, 3, 2), 2, strides=(2, 2), pads=(1, 1, 1, 1), extra=(1, 1))
    yield convolve(transposed, weights(4, 4, 4, 1), 4, groups=4, strides=(2, 2), pads=(1, 1, 1, 1), extra=(0, 0))
    for kind in ("AvgPoolFusion", "MaxPoolFusion"):
        yield m.node(kind, [x], kernel=[2, 3], strides=[2, 2], pads=[0] * 4, rounds_up=True, format=NHWC)
        yield m.node(kind, [x], kernel=[3, 3], strides=[2, 2], pads=[1] * 4, rounds_up=True, format=NHWC)
        yield m.node(kind, [x], kernel=[3, 2], strides=[2, 1], padding="SAME", activation="RELU", format=NHWC)
        yield m.node(kind, [x], kernel=[1, 1], strides=[1, 1], is_global=True, format=NHWC)
    for method in ("LINEAR", "NEAREST"):
        for coordinates in ("ASYMMETRIC", "ALIGN_CORNERS", "HALF_PIXEL"):
            yield m.node("Resize", [x], method=method, coordinates=coordinates, height=9, width=4, format=NHWC)
    yield m.node("Resize", [x, [10, 7]], method="LINEAR", format=NHWC)
    yield m.node("Resize", [x, [1.0, 2.0, 2.0, 1.0]], method="NEAREST", format=NHWC)
    yield m.node("Resize", [x], method="NEAREST", coordinates="HALF_PIXEL", height=10, width=12, format=NHWC)
    wide = m.node("Concat", [x, m.node("Neg", [x])], axis=3)
    for mode in ("DCR", "CRD"):
        yield m.node("DepthToSpace", [wide], block=2, mode=mode, format=NHWC)


def products(m, x):
    has_bias = {0: ("Bool", True)}
    yield m.node("FullConnection", [x, weights(3, 120), weights(3)], activation="RELU", slots=has_bias)
    yield m.node("FullConnection", [x, weights(3, 24), weights(3)], uses_axis=True, axis=2, slots=has_bias)
    yield m.node("MatMulFusion", [x, weights(4, 3), weights(3)])
    yield m.node("MatMulFusion", [x, weights(3, 4)], transpose_b=True, activation="RELU6")
    yield m.node("MatMulFusion", [x, x], transpose_a=True)


def recurrent(m, x):
    x = m.node("Reshape", [m.node("SliceFusion", [x, [0] * 4, [1, 3, 2, 4]], axes=[0, 1, 2, 3]), [3, 2, 4]])
    for ways in (1, 2):
        state = [weights(ways, 2, 3), weights(ways, 2, 3)]
        common = {"bidirectional": ways == 2, "has_bias": True, "layers": 1}
        common["slots"] = {2: long(4), 3: long(3), 5: long(ways)}
        separate = [weights(ways, 12, 4), weights(ways, 12, 3), weights(ways, 24), *state]
        yield from m.node("LSTM", [x, *separate], [m.tensor() for _ in range(3)], **common)
        for biases in (1, 2):
            flat = weights(ways * 12 * (4 + 3 + biases), 1, 1)
            yield m.node("LSTM", [x, *state, flat], [m.tensor() for _ in range(3)], **common)[0]
        operands = [weights(ways, 9, 4), weights(ways, 9, 3), weights(ways, 18), weights(ways, 1, 3)]
        single = m.node("Reshape", [x, [6, 1, 4]])  # the runtime's GRU is wrong for larger batches of this width
        yield from m.node("GRU", [single, *operands], [m.tensor(), m.tensor()], bidirectional=ways == 2)


BUILT = {family.__name__: family for family in (activations, arithmetic, movement, windows, products, recurrent)}
CONVERTED = ["mobilenet_v3_block_float32", "separable_cnn_float32", "gru_float32", "two_heads_int8", "conv1d_int8"]
# The runtime cannot load compressed weights, so LiteRT runs the source instead. Each has bits and a pool of values.
COMPRESSED = {
    "bit_packed": (11, np.linspace(-1, 1, 4001)),
    "indexed": (8, [-1, -0.2, 0.6, 1]),
    "sparse": (8, [-1, 1, *[0] * 9]),
}


def tool(python, *arguments):
    subprocess.run([python, HERE / "mindspore_tool.py", *arguments], check=True, capture_output=True)


def build(name, path):
    model = MindSporeBuilder()
    path.write_bytes(model.finish(*BUILT[name](model, model.input((1, 5, 6, 4)))))
    return {"in0": random.normal(0, 1.5, (SAMPLES, 1, 5, 6, 4)).astype(np.float32)}


def convert(python, name, path):
    tool(python, "convert", KERAS / f"{name}.tflite", path)
    with np.load(KERAS / f"{name.rpartition('_')[0]}.npz") as arrays:
        return {key: arrays[key][:SAMPLES] for key in arrays if key.startswith("in")}


def compress(python, name, path):
    bits, pool = COMPRESSED[name]
    source, settings = path.with_suffix(".tflite"), path.with_suffix(".cfg")
    matrix = random.choice(pool, (3, 200)).astype(np.float32)
    matrix[:, :2] = -1, 1
    model = ModelBuilder()
    model.op("FULLY_CONNECTED", [model.input((1, 200)), model.constant(matrix), None], [model.output((1, 3))])
    source.write_bytes(model.build())
    limits = "min_quant_weight_size=0\nmin_quant_weight_channel=0"
    settings.write_text(f"[common_quant_param]\nquant_type=WEIGHT_QUANT\nbit_num={bits}\n{limits}\n")
    tool(python, "convert", source, path, settings)
    inputs = weights(SAMPLES, 1, 200)
    return {"in0": inputs, "out0": np.stack([y for (y,) in run_litert(source.read_bytes(), [[x] for x in inputs])])}


def make(python, name, path):
    if name in COMPRESSED:
        return compress(python, name, path)
    inputs = build(name, path) if name in BUILT else convert(python, name, path)
    given, results = path.with_name("inputs.npz"), path.with_name("outputs.npz")
    np.savez(given, **inputs)
    tool(python, "run", path, given, results)
    return inputs | dict(np.load(results))


def main(python, *names):
    global random
    for name in names or [*BUILT, *CONVERTED, *COMPRESSED]:
        random = np.random.default_rng(list(name.encode()))
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.ms")
            arrays = make(python, name, path)
            np.savez_compressed(HERE / "mindspore" / name, model=np.frombuffer(path.read_bytes(), np.uint8), **arrays)


if __name__ == "__main__":
    main(*sys.argv[1:])
