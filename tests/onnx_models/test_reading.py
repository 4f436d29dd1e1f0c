"""What surrounds the operators: external data, functions, shapes, cuts, control flow and limits."""

import shutil
import subprocess
import sys
import zipfile

import numpy as np
import onnx
import pytest
from onnx import helper

from tests.onnx_models.building import Model, kinds
from tests.onnx_models.running import MODELS, build_of, outputs_of
from tinyarena_host.graph.errors import TinyArenaError


def refused(model, match, **options):
    with pytest.raises(TinyArenaError, match=match):
        build_of(model, **options)


def test_other_commands_do_not_load_onnx():
    code = "import sys, tinyarena_host.formats, tinyarena_host.project.pipeline; assert 'onnx' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.fixture
def relocated(tmp_path):
    """A model in a folder of its own, with its weights at `location` and a copy of them one level up."""
    (tmp_path / "model").mkdir()
    shutil.copy(MODELS / "torch_cnn.onnx.data", tmp_path / "weights")

    def write(location, **entries):
        model = onnx.load(MODELS / "torch_cnn.onnx", load_external_data=False)
        for entry in (entry for tensor in model.graph.initializer for entry in tensor.external_data):
            entry.value = ({"location": location} | entries).get(entry.key, entry.value)
        (tmp_path / "model" / "net.onnx").write_bytes(model.SerializeToString())
        return tmp_path / "model" / "net.onnx"

    return write


def test_external_data_may_lie_below_the_model(relocated, tmp_path):
    (tmp_path / "model" / "data").mkdir()
    shutil.copy(tmp_path / "weights", tmp_path / "model" / "data")
    (tmp_path / "model" / "link").symlink_to("data/weights")
    (tmp_path / "elsewhere").symlink_to("model")
    wanted = build_of(MODELS / "torch_cnn.onnx").layout.constants.data
    assert build_of(relocated("data/weights")).layout.constants.data == wanted
    assert build_of(tmp_path / "elsewhere" / relocated("link").name).layout.constants.data == wanted


def test_external_data_may_not_lie_outside_its_folder(relocated, tmp_path):
    (tmp_path / "model" / "link").symlink_to("../weights")
    (tmp_path / "model" / "up").symlink_to("..")
    for location in ("../weights", str(tmp_path / "weights"), "link", "up/weights", "none/../../weights"):
        refused(relocated(location), "outside the model's folder")


def test_a_zip_holds_the_external_data_of_its_model(relocated, tmp_path):
    with zipfile.ZipFile(tmp_path / "net.zip", "w") as archive:
        archive.write(relocated("weights"), "export/net.onnx")
    refused(tmp_path / "net.zip", "Put both files in one folder")  # the weights beside the zip may be another model's
    with zipfile.ZipFile(tmp_path / "net.zip", "a") as archive:
        archive.write(tmp_path / "weights", "export/weights")
    wanted = build_of(MODELS / "torch_cnn.onnx").layout.constants.data
    assert build_of(tmp_path / "net.zip").layout.constants.data == wanted


def test_missing_or_short_external_data_is_named(relocated, tmp_path):
    refused(relocated("weights"), "'weights', which is missing. Copy it to")
    refused(relocated("."), "which is missing")
    refused(onnx.load(relocated("weights"), load_external_data=False), "Put both files in one folder")
    shutil.copy(tmp_path / "weights", tmp_path / "model")
    refused(relocated("weights", offset="999999"), "beyond the end of 'weights'")
    refused(relocated("weights", offset="-1"), "no number")
    refused(relocated("weights", length="8"), "do not fit its type and shape")
    refused(relocated("weights", length="9" * 12), "bytes of external data, and the limit is")


def function(name, nodes, inputs=("a",), **keywords):
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("local", 1)]
    return helper.make_function("local", name, inputs, ["b"], nodes, opsets, **keywords)


def referring(node, name, to):
    node.attribute.append(helper.make_attribute_ref(name, onnx.AttributeProto.FLOAT))
    node.attribute[-1].ref_attr_name = to
    return node


def test_functions_pass_on_attributes_and_absent_inputs():
    model = Model()
    leaky = referring(helper.make_node("LeakyRelu", ["a"], ["c"]), "alpha", "slope")
    inner = [leaky, helper.make_node("Clip", ["c", "low"], ["b"])]
    outer = [referring(helper.make_node("Inner", ["a"], ["b"], domain="local"), "slope", "gain")]
    default = helper.make_attribute("slope", 0.7)
    model.functions = [function("Inner", inner, ("a", "low"), attribute_protos=[default])]
    model.functions.append(function("Outer", outer, attributes=["gain"]))
    x = model.input(model.normal(20))
    model.check(model.node("local.Outer", x, gain=0.3), model.node("local.Inner", x, np.float32(-0.2)))


def test_functions_that_recurse_or_multiply_are_refused_quickly():
    model = Model()
    y = model.node("local.F0", model.input(model.normal(2)))
    model.functions = [function("F0", [helper.make_node("F0", ["a"], ["b"], domain="local")])]
    refused(model.proto(y), "nest over 16 deep")
    names = ["a", *(f"t{place}" for place in range(29)), "b"]
    for level in range(6):
        kind, domain = (f"F{level + 1}", "local") if level < 5 else ("Identity", "")
        calls = [helper.make_node(kind, [a], [b], domain=domain) for a, b in zip(names, names[1:], strict=False)]
        model.functions[level:] = [function(f"F{level}", calls)]
    refused(model.proto(y), "unroll to over 100,000 nodes")


def test_open_dimensions_are_chosen_with_shape():
    model = Model()
    x = model.input(model.normal(2, 1, 6, 5), ["batch", 1, "height", None])
    y = model.node("Conv", x, model.normal(2, 1, 3, 3))
    y = model.node("Reshape", y, model.node("Concat", model.node("Shape", y, end=1), [-1], axis=0))
    refused(model.proto(y), r"its shape \[1, 1, \?, \?\] is open. Fix it, as in --shape")
    model.check(y, shape="2,1,6,5")


def test_what_is_not_supported_can_be_cut_off():
    model = Model()
    scores = model.node("Sigmoid", model.input(model.normal(1, 1, 4)))
    noise = model.node("RandomNormalLike", scores)
    picks = model.node("NonMaxSuppression", model.normal(1, 4, 4), model.node("Add", scores, noise))
    proto = model.proto(picks)
    refused(proto, "(?s)RandomNormalLike 'y1'.*--from-tensor y1.*NonMaxSuppression 'y3'.*--to-tensor y2")
    build = build_of(proto, from_tensor="y1", to_tensor="y2", shape="1,1,4")
    (found,) = outputs_of(build, [np.ones((1, 1, 4)), *model.sample])
    np.testing.assert_allclose(found, 1 + 1 / (1 + np.exp(-model.sample[0])), 1e-6)


@pytest.mark.parametrize("name", ["torch_cnn", "qdq_uint8_cnn", "qlinear_cnn"])
def test_the_halves_of_a_cut_model_make_the_whole(name):
    path = MODELS / f"{name}.onnx"
    middle = next(node for node in onnx.load(path).graph.node if node.op_type == "MaxPool").output[0]
    x = [Model().normal(1, 3, 16, 16)]
    (half,) = outputs_of(build_of(path, to_tensor=middle), x)
    assert half.shape == (1, 6, 8, 8)
    (found,), (whole,) = outputs_of(build_of(path, from_tensor=middle), [half]), outputs_of(build_of(path), x)
    np.testing.assert_allclose(found, whole, atol=1e-6 if name == "torch_cnn" else 0.02)


def test_nodes_may_come_in_any_order_and_weights_may_be_listed_as_inputs():
    model = Model(8)
    y = model.node("Relu", model.node("Add", model.input(model.normal(3)), model.normal(3)))
    model.nodes.reverse()
    model.inputs.append(helper.make_tensor_value_info("c0", onnx.TensorProto.FLOAT, [3]))
    assert len(model.check(y).graph.inputs) == 1
    model.nodes[1].input[0] = y
    refused(model.proto(y), "its nodes form a cycle")


def test_an_attribute_that_we_do_not_know_is_never_ignored():
    model = Model()
    refused(model.proto(model.node("Relu", model.input(model.normal(3)), leak=0.1)), "its attribute leak is not")


def test_a_newer_opset_and_a_cut_file_are_named():
    model = Model(999)
    proto = model.proto(model.node("Relu", model.input(model.normal(3))))
    refused(proto, "opset 999 of ONNX.*upgrade onnx")
    proto.ClearField("opset_import")
    refused(proto, "damaged or cut short")


def test_class_names_in_the_metadata_become_labels():
    model = Model()
    proto = model.proto(model.node("Softmax", model.input(model.normal(1, 2))))
    helper.set_model_props(proto, {"task": "classify", "names": "{0: 'apple', 1: 'pear'}"})
    assert build_of(proto).labels == ["apple", "pear"]


def test_doubles_become_floats_with_a_note():
    model = Model()
    build = model.check(model.node("Mul", model.input(np.arange(3.0)), 0.1))
    assert build.notes == ["The model's float64 values are float32 here, in its inputs and outputs too."]


def subgraph(nodes, inputs=(), outputs=("out",)):
    ends = ([helper.make_empty_tensor_value_info(name) for name in names] for names in (inputs, outputs))
    return helper.make_graph(nodes, "part", *ends)


def test_a_branch_that_does_not_fit_the_shapes_gives_nan():
    model = Model()
    x, rate = model.input(model.normal(1, 4)), model.input(np.array(16000))
    model.node("Identity", model.normal(4, 2)), model.node("Identity", model.normal(2, 2))
    fits, does_not = (subgraph([helper.make_node("MatMul", [x, weights], ["out"])]) for weights in ("y0", "y1"))
    y = model.node("If", model.node("Equal", rate, 16000), then_branch=fits, else_branch=does_not)
    build = build_of(model.proto(y))
    weights = onnx.numpy_helper.to_array(model.constants[0])
    np.testing.assert_allclose(outputs_of(build, model.sample)[0], model.sample[0] @ weights, 1e-5)
    assert np.isnan(outputs_of(build, [model.sample[0], np.array(8000)])[0]).all()


def test_only_fixed_loops_are_unrolled():
    def doubling(turns):
        model = Model()
        nodes = [helper.make_node("Add", ["x", "x"], ["out"]), helper.make_node("Identity", ["on"], ["still"])]
        body = subgraph(nodes, ("turn", "on", "x"), ("still", "out"))
        count = model.input(np.array(3)) if turns is None else turns
        return model.proto(model.node("Loop", count, None, model.input(model.normal(2)), body=body))

    assert kinds(build_of(doubling(3))) == ["ADD"] * 3
    refused(doubling(None), "depends on the input's values")
    refused(doubling(10**12), "more than 1,024 times")
