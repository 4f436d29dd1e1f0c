"""--from-tensor, --to-tensor and --shape; dead code, state, loops and branches."""

import numpy as np
import pytest

from tests.support.engines import assert_close, run
from tests.support.oracles import run_litert
from tests.support.tflite_builder import ModelBuilder
from tinyarena_host.compiler.simulator import simulate
from tinyarena_host.formats import read_model
from tinyarena_host.graph.errors import TinyArenaError
from tinyarena_host.passes.simplify import simplify
from tinyarena_host.project import pipeline


def simplified(model, **keywords):
    return simplify(read_model(model.build(), "model"), **keywords)


def kinds(graph):
    return [op.kind for op in graph.operators]


def names(tensors):
    return [tensor.name for tensor in tensors]


def assert_runs_like_litert(model, samples, **keywords):
    build = pipeline.build_graph(simplified(model, **keywords))
    assert_close(run(simulate(build, "python"), samples), run_litert(model.build(), samples), 1e-5, "python")
    return build.graph


def chain():
    """Only the middle can run."""
    model = ModelBuilder()
    x = model.op("Prepare", [model.input((1, 2), "int4", name="raw")], [model.tensor((1, 4), name="features")])
    x = model.op("NEG", [x], [model.tensor((-1, -1), name="hidden/negated")])
    x = model.op("ABS", [x], [model.tensor((-1, -1), name="logits:0")])
    model.op("FlexErf", [x], [model.output((1, 4), name="scores")])
    return model


def test_what_is_outside_a_cut_is_no_problem():
    assert simplified(chain()).problems
    graph = simplified(chain(), from_tensors=["features"], to_tensors=["logits", "hidden/negated"])
    assert (names(graph.inputs), names(graph.outputs)) == (["features"], ["logits:0", "hidden/negated"])
    x = np.array([[1, -2, 3, -4]], np.float32)
    assert_close(run(simulate(pipeline.build_graph(graph), "python"), [[x]]), [[np.abs(x), -x]], 0, "python")


def test_a_cut_takes_its_shape_from_upstream():
    graph = simplified(chain(), from_tensors=["hidden/negated"], to_tensors=["logits"])
    assert not graph.problems and graph.inputs[0].shape == (1, 4)
    graph = simplified(chain(), from_tensors=["hidden/negated"], to_tensors=["logits"], shapes=[(3, 4)])
    assert graph.outputs[0].shape == (3, 4)


def test_simplifying_leaves_its_argument_alone():
    graph = read_model(chain().build(), "model")
    simplify(graph, from_tensors=["features"], to_tensors=["logits"])
    assert len(graph.operators) == 4 and graph.operators[1].outputs[0].shape == (-1, -1)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"to_tensors": ["logit"]}, "--to-tensor 'logit' is no tensor.*Did you mean 'logits:0'"),
        ({"from_tensors": ["feetures"]}, "--from-tensor 'feetures'.*Did you mean 'features'"),
        ({"from_tensors": ["logits"], "to_tensors": ["features"]}, "no output depends on"),
        ({"shapes": [(1, 3)]}, r"\[1, 3\] does not fit input 'raw', of shape \[1, 2\]"),
        ({"shapes": [(1, 2), (1, 2)]}, "--shape gives 2"),
    ],
)
def test_wrong_arguments_are_explained(keywords, message):
    with pytest.raises(TinyArenaError, match=message):
        simplified(chain(), **keywords)


def test_a_cut_at_one_of_an_operators_outputs_keeps_the_others():
    model = ModelBuilder()
    halves = [model.tensor((2,), name=name) for name in ("left", "right")]
    model.op("SPLIT", [model.constant(0), model.input((4,), name="whole")], halves, num_splits=2)
    model.op("SUB", halves, [model.output((2,))])
    graph = simplified(model, from_tensors=["left"])
    assert names(graph.inputs) == ["left", "whole"] and "'whole'" in graph.notes[0]
    results = run(simulate(pipeline.build_graph(graph), "python"), [[[10, 20], [1, 2, 3, 4]]])
    assert results[0][0].tolist() == [7, 16]


def flattener(*shape):
    model = ModelBuilder()
    x = model.input(shape, name="image")
    size = model.op("SHAPE", [x], [model.tensor((len(shape),), "int32")], out_type="INT32")
    first = [model.constant([value]) for value in (0, 1, 1)]
    batch = model.op("STRIDED_SLICE", [size, *first], [model.tensor((), "int32")], shrink_axis_mask=1)
    flat = model.op("PACK", [batch, model.constant(-1)], [model.tensor((2,), "int32")], values_count=2)
    model.op("RESHAPE", [x, flat], [model.output((-1, -1))])
    return model


def test_an_open_batch_is_one():
    graph = assert_runs_like_litert(flattener(-1, 2, 3), [[np.ones((1, 2, 3), np.float32)]])
    assert kinds(graph) == ["RESHAPE"]


def test_other_open_dimensions_need_a_shape():
    (problem,) = simplified(flattener(-1, -1, 3)).problems
    assert problem.place == "input 'image'" and "--shape 1,24,3" in problem.remedy
    assert_runs_like_litert(flattener(-1, -1, 3), [[np.ones((2, 5, 3), np.float32)]], shapes=[(2, 5, 3)])


def test_a_shape_that_the_layers_cannot_take_is_blamed():
    model = ModelBuilder()
    model.op("FULLY_CONNECTED", [model.input((1, -1)), model.constant([[1.0, 2.0]]), None], [model.output((-1, 1))])
    (problem,) = simplified(model, shapes=[(1, 3)]).problems
    assert "--shape" in problem.remedy


def accumulator():
    """Returns the total of the earlier inputs, and has a second variable that no output reads."""
    model = ModelBuilder()
    start = model.subgraph()
    model.op("CALL_ONCE", [], [], init_subgraph_index=start.index)
    x = model.input((2,))
    for name in ("total", "unread"):
        handle = start.op("VAR_HANDLE", [], [start.tensor((), "resource")], shared_name=name)
        start.op("ASSIGN_VARIABLE", [handle, start.constant([1.0, 2.0])], [])
        handle = model.op("VAR_HANDLE", [], [model.tensor((), "resource")], shared_name=name)
        before = model.op("READ_VARIABLE", [handle], [model.tensor((2,))])
        model.op("ASSIGN_VARIABLE", [handle, model.op("ADD", [before, x], [model.tensor((2,))])], [])
        model.op("NEG", [before], [(model.output if name == "total" else model.tensor)((2,), name=name)])
    return model


@pytest.mark.parametrize(("to_tensors", "updates"), [((), 2), (["total"], 1)])
def test_dead_code_goes_and_state_stays(to_tensors, updates):
    samples = [[np.full(2, step, np.float32)] for step in range(1, 4)]
    graph = assert_runs_like_litert(accumulator(), samples, to_tensors=to_tensors)
    assert (kinds(graph).count("NEG"), kinds(graph).count("ASSIGN_VARIABLE")) == (1, updates)


@pytest.mark.parametrize("name", [[], 1.5, None])
def test_an_option_of_the_wrong_type_is_a_problem(name):
    graph = read_model(accumulator().build(), "model")
    graph.operators[1].options["shared_name"] = name
    (problem,) = simplify(graph).problems
    assert "shared_name has the wrong type" in problem.cause


def loop(step):
    """Three rounds of `step(body, value, weights)`, whose constant weights arrive as a loop variable."""
    model = ModelBuilder()
    test, body = model.subgraph(), model.subgraph()
    signature = [((), "int32"), ((-1, 2), "float32"), ((2,), "float32")]
    count = [test.input(*entry) for entry in signature][0]
    test.op("LESS", [count, test.constant(3)], [test.output((), "bool")])
    count, value, weights = (body.input(*entry) for entry in signature)
    body.op("ADD", [count, body.constant(1)], [body.output((), "int32")])
    body.output(step(body, value, weights))
    body.output(weights)
    results = [model.tensor(*entry) for entry in signature]
    arguments = [model.constant(0), model.input((-1, 2)), model.constant([2.0, 3.0])]
    model.op("WHILE", arguments, results, cond_subgraph_index=test.index, body_subgraph_index=body.index)
    model.op("ADD", results[1:], [model.output((-1, 2))])
    return model


def test_shapes_and_constants_reach_into_a_loop():
    def scale(body, value, weights):
        return body.op(
            "MUL",
            [value, body.op("NEG", [weights], [body.tensor((2,))])],
            [body.tensor((-1, 2))],
        )

    samples = [[np.arange(6, dtype=np.float32).reshape(3, 2)]]
    graph = assert_runs_like_litert(loop(scale), samples, shapes=[(3, 2)])
    assert kinds(graph.operators[0].subgraphs[1]) == ["ADD", "MUL"]


def test_a_loop_variable_that_grows_is_a_problem():
    model = loop(lambda body, value, _: body.op("CONCATENATION", [value, value], [body.tensor((-1, 2))]))
    (problem,) = simplified(model).problems
    assert problem.place.startswith("WHILE") and "depends on data: [1, 2] or [2, 2]" in problem.cause


def test_a_cut_inside_a_loop_is_explained():
    model = loop(lambda body, value, _: body.op("NEG", [value], [body.tensor((-1, 2), name="inner")]))
    with pytest.raises(TinyArenaError, match="inside a loop"):
        simplified(model, to_tensors=["inner"])


def test_one_subgraph_serves_two_shapes():
    model = ModelBuilder()
    negate, keep = model.subgraph(), model.subgraph()
    negate.op("NEG", [negate.input((-1,))], [negate.output((-1,))])
    keep.op("ABS", [keep.input((-1,))], [keep.output((-1,))])
    condition = model.input((1,), "bool")
    for size in (2, 5):
        operands = [condition, model.input((size,))]
        model.op(
            "IF", operands, [model.output((-1,))], then_subgraph_index=negate.index, else_subgraph_index=keep.index
        )
    graph = simplified(model)
    results = run(simulate(pipeline.build_graph(graph), "python"), [[[True], [1, 2], [3, 4, 5, 6, 7]]])
    assert [values.tolist() for values in results[0]] == [[-1, -2], [-3, -4, -5, -6, -7]]
