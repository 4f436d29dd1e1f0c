"""Frozen TensorFlow graphs."""

import json

import numpy as np
import pytest

from tests.foreign import fixtures
from tests.foreign.fixtures import kinds, prepare, refusal, run
from tests.support import graphdef_builder as pb
from tests.support.graphdef_builder import constant, field, graph, node, placeholder
from tinyarena_host.cli import main
from tinyarena_host.formats.graphdef import looks_like_graphdef, write_tensor_proto

X = np.array([[-1.5, 0.25, 2.0]], np.float32)
INPUT = placeholder("x", (1, 3))


@pytest.mark.parametrize("name", fixtures.names("graphdefs"))
def test_a_graph_gives_tensorflows_outputs(name):
    fixtures.check("graphdefs", name, 1e-4)


def test_normalisation_bias_and_activation_fold_into_the_layer_even_with_channels_first():
    assert kinds(fixtures.load("graphdefs", "channels_first")[0]) == [
        "TRANSPOSE",
        "CONV_2D",
        "MAX_POOL_2D",
        "TRANSPOSE",
    ]


def test_keras_batch_normalisation_as_loose_arithmetic_folds_too():
    operators = prepare(fixtures.load("graphdefs", "keras_mobilenet")[0]).graph.operators
    first = next(index for index, op in enumerate(operators) if op.kind == "CONV_2D")
    assert operators[first].options["fused_activation_function"] == "RELU6"
    assert operators[first + 1].kind == "DEPTHWISE_CONV_2D"


def test_the_turns_of_a_loop_share_their_weights():
    layers = [
        op for op in prepare(fixtures.load("graphdefs", "tensor_arrays")[0]).graph.operators if "FULLY" in op.kind
    ]
    assert len(layers) == 4 and len({op.input(1) for op in layers}) == 1


@pytest.mark.parametrize("turns", [0, 1, 5])
def test_a_loop_runs_as_often_as_it_says(turns):
    wanted = X
    for _ in range(turns):
        wanted = np.tanh(wanted)
    np.testing.assert_allclose(run(pb.counting_loop(constant("limit", turns)), X)[0], wanted, 1e-5)


def test_a_loop_of_varying_or_endless_length_is_refused():
    assert "depends on the input's values" in refusal(pb.counting_loop(placeholder("limit", (), "int32")))
    assert "more than 1,024 times" in refusal(pb.counting_loop(constant("limit", 2**31 - 1)))


def test_nodes_may_come_in_any_order_and_have_control_inputs():
    nodes = [node("y", "Sub", "x", "k:0", "^wait"), node("wait", "NoOp", "^k", "^gone"), constant("k", 2.0), INPUT]
    np.testing.assert_array_equal(run(graph(*nodes), X)[0], X - 2)


def test_inputs_keep_the_files_order_and_tf2_outputs_their_numbers():
    ends = [node("Identity_10", "Neg", "a"), node("Identity", "Sub", "a", "b"), node("Identity_2", "Abs", "b")]
    built = prepare(graph(placeholder("b", (1,)), placeholder("unused", (1,)), placeholder("a", (1,)), *ends)).graph
    assert [tensor.name for tensor in built.inputs] == ["b:0", "a:0"]
    assert [tensor.name for tensor in built.outputs] == ["Identity:0", "Identity_2:0", "Identity_10:0"]


def test_every_part_of_an_unread_split_is_an_output():
    parts = run(graph(INPUT, constant("axis", 1), node("y", "Split", "axis", "x", num_split=3)), X)
    assert [part.item() for part in parts] == X[0].tolist()


@pytest.mark.parametrize("shape, producer", [(None, 1000), ((), 21), ((-1, -1), 1000)])
def test_an_unknown_shape_needs_the_option(shape, producer):
    data = graph(placeholder("x", shape), node("y", "Relu", "x"), producer=producer)
    assert "--shape" in refusal(data) and "Relu" not in refusal(data)
    np.testing.assert_array_equal(run(data, X, shape=[(1, 3)])[0], np.maximum(X, 0))


def test_an_empty_shape_is_a_scalar_in_a_newer_file():
    assert run(graph(placeholder("x", ()), node("y", "Neg", "x")), np.float32(3))[0] == -3


@pytest.mark.parametrize("name", ["Mfcc", "Mfcc:0"])
def test_a_cut_after_the_audio_front_end_needs_no_shape(name):
    built = prepare(pb.audio_model(), from_tensor=[name]).graph
    assert [(tensor.shape, tensor.dtype) for tensor in built.inputs] == [((1, 9, 4), np.float32)]


def test_the_audio_front_end_says_where_to_cut():
    assert "--from-tensor Mfcc:0" in refusal(pb.audio_model())


def test_a_graph_without_a_placeholder_can_be_fed_in_the_middle():
    file = node("file", "Const", dtype=pb.element_type("string"))
    data = graph(file, node("image", "DecodeJpeg", "file"), node("y", "Neg", "image"))
    assert "DecodeJpeg" in refusal(data)
    np.testing.assert_array_equal(run(data, X, from_tensor=["image"], shape=[(1, 3)])[0], -X)


def test_a_cut_takes_the_type_that_reaches_it():
    cast = node("whole", "Cast", "x", DstT=pb.element_type("int32"))
    data = graph(INPUT, cast, node("y", "Neg", "whole"))
    assert run(data, np.array([[1, 2, 3]], np.int32), from_tensor=["whole"])[0].tolist() == [[-1, -2, -3]]


def test_unknown_operators_are_all_named_can_be_inspected_and_can_be_cut_off(tmp_path, capsys):
    data = graph(
        INPUT, node("a", "Relu", "x"), node("b", "Zeta", "a"), node("c", "Tanh", "b"), node("d", "Lgamma", "c")
    )
    message = refusal(data)
    assert "Zeta 'b:0'" in message and "Lgamma 'd:0'" in message and "Tanh" not in message
    np.testing.assert_array_equal(run(data, X, to_tensor=["a"])[0], np.maximum(X, 0))
    (tmp_path / "model.bin").write_bytes(data)
    assert main(["inspect", str(tmp_path / "model.bin"), "--json"]) == 0
    assert "Zeta" in json.dumps(json.loads(capsys.readouterr().out))


def recursive_function():
    signature = field(1, "f") + field(2, field(1, "x")) + field(3, field(1, "y"))
    body = field(1, signature) + field(3, node("again", "f", "x")) + field(4, field(1, "y") + field(2, "again:y:0"))
    return graph(INPUT, node("y", "f", "x")) + field(2, field(1, body))


@pytest.mark.parametrize(
    "data, words",
    [
        (graph(INPUT, node("w", "VariableV2"), node("y", "Mul", "x", "w")), "not frozen"),
        (graph(INPUT, node("y", "PartitionedCall", "x", f=field(10, field(1, "lost")))), "function 'lost'"),
        (recursive_function(), "nest over"),
        (graph(INPUT, node("y", "Add", "x", "nowhere")), "node 'nowhere'"),
        (graph(INPUT, node("a", "Add", "x", "b"), node("b", "Neg", "a"), node("y", "Neg", "b")), "depends on itself"),
        (graph(INPUT, node("x", "Neg", "x")), "two nodes are named 'x'"),
        (graph(INPUT, node("y", "Neg", "x:1")), "no such output"),
        (graph(INPUT), "no output"),
        (graph(INPUT, node("size", "Shape", "x"), node("y", "RandomUniform", "size")), "without dropout"),
        (graph(INPUT, node("y", "Relu", "x"))[:-9], "damaged or cut short"),
        (graph(INPUT, constant("s", [2, 2]), node("y", "Reshape", "x", "s")), "cannot reshape [1, 3] to [2, 2]"),
        (graph(INPUT, placeholder("s", (1,), "int32"), node("y", "Reshape", "x", "s")), "must be a constant"),
        (graph(INPUT, node("y", "MatMul", "x")), "do not fit the operator"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_graph_is_refused_with_its_cause(data, words):
    assert words in refusal(data)


def test_other_protobufs_are_not_taken_for_graphs():
    saved_model = field(1, 1) + field(2, field(2, graph(INPUT)))
    others = [saved_model, write_tensor_proto(X), b"\n\nsome text\n", b""]
    assert looks_like_graphdef(graph(INPUT)) and not any(map(looks_like_graphdef, others))
