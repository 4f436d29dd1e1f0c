"""The TFLite reader against files written by the format's own bindings."""

import io
import re
import zipfile

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from tests.support.oracles import run_litert
from tests.support.tflite_builder import ModelBuilder, sparse_model
from tinyarena_host.formats import read_model
from tinyarena_host.formats.tflite.dialect import CIRCLE
from tinyarena_host.formats.tflite.opcodes import CIRCLE_OPERATORS, TFLITE_OPERATORS
from tinyarena_host.formats.tflite.options import builtin_options
from tinyarena_host.graph.errors import TinyArenaError
from tinyarena_host.passes.simplify import simplify

TESTED_ELSEWHERE = {"IF", "WHILE", "CALL_ONCE", "ROPE"}
ENUMERATED = {
    "padding": "VALID",
    "fused_activation_function": "RELU6",
    "weights_format": "SHUFFLED4x16INT8",
    "mode": "SYMMETRIC",
}


def default_options(kind):
    return builtin_options(kind, None, CIRCLE)


def read(model, **keywords):
    return read_model(model.build(), "model.tflite", **keywords)


def one_operator(kind="RELU", circle=False, **options):
    model = ModelBuilder(circle)
    model.op(kind, [model.input((1, 2))], [model.output((1, 2))], **options)
    return model


def constant_model(*arguments, circle=False, **keywords):
    model = ModelBuilder(circle)
    return model, model.output(model.constant(*arguments, **keywords))


@pytest.mark.parametrize("circle", [False, True])
def test_opcodes_are_those_of_the_bindings(circle):
    theirs = {code: name for name, code in vars(ModelBuilder(circle).schema.BuiltinOperator).items() if name.isupper()}
    ours = CIRCLE_OPERATORS if circle else TFLITE_OPERATORS
    shared = theirs.keys() & ours.keys()
    assert len(shared) > 200 and all(ours[code] == theirs[code] for code in shared)


@pytest.mark.parametrize("kind", sorted(set(filter(default_options, CIRCLE_OPERATORS.values())) - TESTED_ELSEWHERE))
def test_every_option_comes_from_its_own_field(kind):
    defaults = default_options(kind)
    is_circle = kind not in TFLITE_OPERATORS.values()
    for name, default in defaults.items():
        samples = {bool: not default, int: 7, float: 0.75, list: [3, -1], str: ENUMERATED.get(name, "INT64")}
        changed = {name: samples[type(default)]}
        plain, other = (read(one_operator(kind, is_circle, **given)).operators[0] for given in ({}, changed))
        assert other.kind == kind and other.options == plain.options | changed != plain.options


@pytest.mark.parametrize("kind", ["CONV_2D", "ADD", "FULLY_CONNECTED", "SOFTMAX", "CONV_3D"])
def test_an_absent_option_table_gives_the_schemas_defaults(kind):
    with_table, without = one_operator(kind), one_operator(kind)
    operator = with_table.raw.operators[0]
    operator.builtinOptions = type(operator.builtinOptions)()
    without.raw.operators[0].builtinOptions = None
    options = read(without).operators[0].options
    assert options == read(with_table).operators[0].options
    for name, value in options.items():
        if isinstance(value, int | float):
            assert value == getattr(operator.builtinOptions, re.sub("_(.)", lambda match: match[1].upper(), name))


@pytest.mark.parametrize(
    ("old", "new", "kind"), [(3, 0, "CONV_2D"), (0, 3, "CONV_2D"), (127, 150, "GELU"), (127, 999, "UNKNOWN_OPCODE_999")]
)
def test_the_opcode_is_the_larger_field(old, new, kind):
    model = one_operator()
    code = model.model.operatorCodes[0]
    code.deprecatedBuiltinCode, code.builtinCode = old, new
    assert read(model).operators[0].kind == kind


def test_custom_options():
    options = {"count": 3, "scale": 0.5, "fast": True, "name": "x", "sizes": [1, 2]}
    op = read(one_operator("Mine", **options)).operators[0]
    assert (op.kind, op.options) == ("Mine", options)
    assert read(one_operator("Mine", custom_options=b"\x01\xff\x07")).operators[0].options == {}


def test_a_custom_operator_cannot_pass_for_a_builtin():
    model = one_operator("Mine")
    model.model.operatorCodes[0].customCode = "WHILE"
    assert read(model).operators[0].kind == "CustomWHILE"


@pytest.mark.parametrize(
    "dtype",
    ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "float16", "float32", "float64"],
)
@pytest.mark.parametrize("shape", [(), (0,), (2, 3)])
def test_constants(dtype, shape):
    values = np.asarray(np.random.default_rng(0).integers(0, 100, shape)).astype(dtype)
    np.testing.assert_array_equal(read(constant_model(values)[0]).outputs[0].data, values, strict=True)


def test_int4_is_signed_with_the_low_nibble_first():
    model, tensor = constant_model([0] * 5, "int4", scale=0.5)
    model.model.buffers[tensor.raw.buffer].data = [0x7F, 0x08, 0x03]
    output = read(model).outputs[0]
    assert (output.dtype, output.quantisation.bits, output.data.tolist()) == (np.int8, 4, [-1, 7, -8, 0, 3])


def test_bfloat16():
    model, tensor = constant_model(np.array([0x3FC0, 0xC120], np.uint16))
    tensor.raw.type = schema.TensorType.BFLOAT16
    assert read(model).outputs[0].data.tolist() == [1.5, -10.0]


def test_a_bias_may_name_the_axis_of_its_filter():
    model, _ = constant_model([1, 2], scale=[0.5, 0.25], axis=3)
    assert read(model).outputs[0].quantisation.axis == 0


def test_open_dimensions_and_absent_operands():
    model = ModelBuilder()
    x = model.input((-1, 5, -1))
    x.raw.shapeSignature = [-1, -1, -1]
    model.op("FULLY_CONNECTED", [x, model.constant([[1.0]]), None], [model.output((-1, 1))])
    graph = read(model)
    assert graph.inputs[0].shape == (-1, 5, -1) and graph.operators[0].inputs[2] is None


def test_weights_after_the_flatbuffer():
    values = np.arange(6, dtype=np.float32)
    model, tensor = constant_model(values)
    buffer = model.model.buffers[tensor.raw.buffer]
    buffer.data, buffer.offset, buffer.size = None, 1001, values.nbytes
    data = model.build().ljust(1001, b"\0") + values.tobytes()
    np.testing.assert_array_equal(read_model(data, "model").outputs[0].data, values)
    with pytest.raises(TinyArenaError, match="cut short"):
        read_model(data[:-1], "model")


@pytest.mark.parametrize("index_type", ["Int32Vector", "Uint16Vector", "Uint8Vector"])
@pytest.mark.parametrize(("block", "order"), [(1, (0, 1)), (4, (0, 1)), (2, (1, 0))])
@pytest.mark.parametrize("circle", [False, True])
def test_sparse_constants(index_type, block, order, circle):
    random = np.random.default_rng(block)
    dense = (random.normal(size=(5, 8)) * (random.random((5, 8)) < 0.2)).astype(np.float32)
    model, _ = sparse_model(dense, block, order, index_type, circle)
    np.testing.assert_array_equal(simplify(read(model)).outputs[0].data, dense)
    if not circle:
        np.testing.assert_array_equal(run_litert(model.build(), [[]])[0][0], dense)


@pytest.mark.parametrize(
    ("field", "values"),
    [("arrayIndices", [0, 2]), ("arrayIndices", [0, -1]), ("arraySegments", [0, 3, 2]), ("arraySegments", [0, 2])],
)
def test_sparse_indices_are_checked(field, values):
    model, level = sparse_model(np.eye(2, dtype=np.float32), 1, (0, 1), "Int32Vector")
    getattr(level, field).values = values
    with pytest.raises(TinyArenaError, match="sparse"):
        read(model)


def test_signatures():
    model = one_operator("RELU")
    other = model.subgraph()
    other.op("SUB", [other.input((3,), name="z"), other.input((3,), name="a")], [other.output((3,))])
    model.signature("second", other)
    model.signature("first", model)
    assert read(model).operators[0].kind == "RELU" and "first is used" in read(model).notes[0]
    assert [tensor.name for tensor in read(model, signature="second").inputs] == ["z", "a"]
    with pytest.raises(TinyArenaError, match="Choose one of second, first"):
        read(model, signature="third")


def test_labels_from_the_appended_archive():
    stream = io.BytesIO(one_operator().build())
    with zipfile.ZipFile(stream, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("vocab.txt", "the\nof\n")
        archive.writestr("classes.txt", "cat\r\nhot dog\r\n\r\n")
    assert read_model(stream.getvalue(), "model").labels == ["cat", "hot dog"]
    assert read_model(stream.getvalue()[:-9], "model").labels == []


@pytest.mark.parametrize(
    ("field", "cause"),
    [("details", "blockwise quantisation"), ("externalBuffer", "another file"), ("type", "FLOAT8_E5M2")],
)
def test_an_encoding_that_we_lack_is_refused_by_name(field, cause):
    model, tensor = constant_model([1, 2], "int8", scale=1.0)
    if field == "details":
        tensor.raw.quantization.detailsType = schema.QuantizationDetails.BlockwiseQuantization
    else:
        setattr(tensor.raw, field, schema.TensorType.FLOAT8_E5M2)
    assert cause in read(model).problems[0].cause


def test_names_cannot_control_the_terminal():
    assert read(constant_model(1, name="a\x1b[2J\nb")[0]).outputs[0].name == "a?[2J?b"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda model: model.raw.operators.reverse(), "read before it has a value"),
        (lambda model: model.raw.operators.append(model.raw.operators[1]), "written twice"),
        (lambda model: model.raw.inputs.append(99), "tensor 99"),
        (lambda model: model.raw.outputs.append(-1), "tensor -1"),
        (lambda model: model.raw.outputs.clear(), "no outputs"),
        (lambda model: model.model.operatorCodes.pop(), "opcode 1"),
        (lambda model: model.model.buffers.pop(), "buffer 1"),
        (lambda model: model.model.subgraphs.clear(), "subgraph 0"),
        (lambda model: model.raw.tensors[1].shape.append(2), "8 bytes of data, but its shape needs 16"),
        (lambda model: model.raw.tensors[1].shape.extend([-1, -1]), "has the shape"),
        (lambda model: setattr(model.raw.tensors[0], "type", 99), "unknown element type"),
        (lambda model: setattr(model.raw.operators[0].builtinOptions, "fusedActivationFunction", 9), "impossible"),
    ],
)
def test_contradictions_are_refused(damage, message):
    model = ModelBuilder()
    total = model.op("ADD", [model.input((2,)), model.constant([1.0, 2.0])], [model.tensor((2,))])
    model.op("NEG", [total], [model.output((2,))])
    damage(model)
    with pytest.raises(TinyArenaError, match=f"model.tflite is damaged.*{message}"):
        read(model)
