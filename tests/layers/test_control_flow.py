"""IF, WHILE and resource variables."""

import numpy as np
import pytest

from tests.support.engines import assert_matches
from tests.support.oracles import run_litert, run_tflm
from tests.support.tflite_builder import ModelBuilder
from tinyarena_host.graph.errors import TinyArenaError
from tinyarena_host.project import pipeline

SHAPE = (1, 3)


def binary(graph, kind, left, right):
    return graph.op(kind, [left, right], [graph.tensor(left.shape, "bool" if kind == "LESS" else left.dtype)])


def like(graph, tensors, make="tensor"):
    return [getattr(graph, make)(tensor.shape, tensor.dtype, tensor.scale, tensor.zero_point) for tensor in tensors]


def subgraph(model, arguments, function):
    graph = model.subgraph()
    for result in function(graph, *like(graph, arguments, "input")):
        graph.output(result)
    return graph.index


def repeat(model, graph, count, values, body):
    """Apply `body(graph, round, *values)` `count` times."""

    def test(inner, index, limit, *_):
        return [binary(inner, "LESS", index, limit)]

    def step(inner, index, limit, *rest):
        return [binary(inner, "ADD", index, inner.constant([1])), limit, *body(inner, index, *rest)]

    initial = [graph.constant([0]), count, *values]
    results = like(graph, initial)
    indices = {
        "cond_subgraph_index": subgraph(model, initial, test),
        "body_subgraph_index": subgraph(model, initial, step),
    }
    graph.op("WHILE", initial, results, **indices)
    return results[2:]


def choose(model, graph, condition, values, then, otherwise):
    results = like(graph, values)
    indices = [subgraph(model, values, branch) for branch in (then, otherwise)]
    graph.op("IF", [condition, *values], results, then_subgraph_index=indices[0], else_subgraph_index=indices[1])
    return results


def check(model, outputs, counts=(3, 0, 1, 4), cpus=False, oracle=run_litert):
    """For a model of a count and vectors. Whole numbers keep the floats exact."""
    for output in outputs:
        model.output(output)
    random = np.random.default_rng(0)
    vectors = [random.integers(-3, 4, (len(model.raw.inputs) - 1, *SHAPE)).astype(np.float32) for _ in counts]
    samples = [[np.array([count], np.int32), *rest] for count, rest in zip(counts, vectors, strict=True)]
    data = model.build()
    return assert_matches(data, samples, oracle(data, samples), cpus=cpus)


def start(vectors):
    model = ModelBuilder()
    return model, model.input((1,), "int32"), *(model.input(SHAPE) for _ in range(vectors))


BODIES = {
    "swap": lambda graph, _, a, b, c: [b, a, c],
    "rotate": lambda graph, _, a, b, c: [b, c, a],
    "fibonacci": lambda graph, _, a, b, c: [binary(graph, "ADD", a, b), a, c],
    "sums of each other": lambda graph, _, a, b, c: [binary(graph, "ADD", a, b), binary(graph, "ADD", b, a), c],
    "one sum for two": lambda graph, _, a, b, c: [
        total := binary(graph, "ADD", a, b),
        total,
        binary(graph, "SUB", c, b),
    ],
    "invariant is read first": lambda graph, _, a, b, c: [binary(graph, "SUB", binary(graph, "ADD", c, c), a), b, c],
    "constant result": lambda graph, _, a, b, c: [graph.constant(np.ones(SHAPE, np.float32)), a, b],
    "reshaped variable": lambda graph, _, a, b, c: [
        binary(graph, "ADD", b, c),
        graph.op("RESHAPE", [a, graph.constant(SHAPE)], [graph.tensor(SHAPE)]),
        c,
    ],
}


@pytest.mark.parametrize("body", BODIES)
def test_loop_variables_change_all_at_once(body):
    model, count, *values = start(3)
    check(model, repeat(model, model, count, values, BODIES[body]), oracle=run_tflm)


def test_nested_loops_and_branches_keep_what_is_needed_afterwards():
    model, count, a, b = start(2)
    kept = binary(model, "MUL", a, b)

    def outer(graph, index, a, b):
        a, b = repeat(model, graph, index, [a, b], lambda inner, _, a, b: [binary(inner, "ADD", a, b), b])
        is_early = binary(graph, "LESS", index, graph.constant([2]))
        early, late = (lambda inner, a, b: [binary(inner, "SUB", b, a), a]), (lambda inner, a, b: [b, a])
        return choose(model, graph, is_early, [a, b], early, late)

    first, second = repeat(model, model, count, [kept, b], outer)
    check(model, [binary(model, "ADD", first, kept), second], cpus=True)


def test_a_branch_may_end_the_model_and_serve_twice():
    model, count, a = start(1)
    branches = {
        "then_subgraph_index": subgraph(model, [a], lambda graph, x: [binary(graph, "MUL", x, x)]),
        "else_subgraph_index": subgraph(model, [a], lambda graph, x: [binary(graph, "ADD", x, x)]),
    }
    for limit in (1, 4):
        a = model.op("IF", [binary(model, "LESS", count, model.constant([limit])), a], like(model, [a]), **branches)
    check(model, [a], oracle=run_tflm)


def test_a_loop_fills_a_sequence_in_place():
    model, count, a = start(1)

    def body(graph, index, rows, a):
        corner = graph.op("CONCATENATION", [index, graph.constant([0])], [graph.tensor((2,), "int32")])
        updated = graph.op("DYNAMIC_UPDATE_SLICE", [rows, a, corner], like(graph, [rows]))
        return [updated, binary(graph, "ADD", a, a)]

    results = repeat(model, model, count, [model.constant(np.zeros((200, 3), np.float32)), a], body)
    assert check(model, results).layout.memory.size < 1.5 * 200 * 3 * 4


def handle(graph, name):
    return graph.op("VAR_HANDLE", [], [graph.tensor((), "resource")], container="", shared_name=name)


def initialise(model, **values):
    graph = model.subgraph()
    for name, value in values.items():
        graph.op("ASSIGN_VARIABLE", [handle(graph, name), graph.constant(np.array([value], np.float32))], [])
    model.op("CALL_ONCE", [], [], init_subgraph_index=graph.index)


def read(graph, variable):
    return graph.op("READ_VARIABLE", [variable], [graph.tensor(SHAPE)])


def test_a_read_keeps_the_value_from_before_an_assignment():
    model, _, a = start(1)
    initialise(model, total=[1, 2, 3], previous=[7, 7, 7])
    total, previous = handle(model, "total"), handle(model, "previous")
    before, delayed = read(model, total), read(model, previous)
    model.op("ASSIGN_VARIABLE", [handle(model, "total"), binary(model, "ADD", before, a)], [])
    model.op("ASSIGN_VARIABLE", [previous, a], [])
    check(model, [before, read(model, total), binary(model, "MUL", delayed, a)], cpus=True, oracle=run_tflm)


def test_a_loop_may_change_a_variable():
    model, count, a = start(1)
    initialise(model, total=[0, 1, 0])

    def body(graph, _, a, total):
        graph.op("ASSIGN_VARIABLE", [total, binary(graph, "ADD", read(graph, total), a)], [])
        return [a, total]

    _, total = repeat(model, model, count, [a, handle(model, "total")], body)
    check(model, [read(model, total)])


def test_a_variable_without_an_initialiser_starts_at_its_zero_point():
    model = ModelBuilder()
    source, variable = model.input((1, 5), "int8", 0.1, -7), handle(model, "delay")
    model.op("READ_VARIABLE", [variable], like(model, [source], "output"))
    model.op("ASSIGN_VARIABLE", [variable, source], [])
    data, samples = model.build(), [[np.full((1, 5), value, np.int8)] for value in (1, 2, 3)]
    assert_matches(data, samples, run_tflm(data, samples), cpus=False)


def test_a_loop_variable_that_grows_is_refused():
    model, count, a = start(1)

    def body(graph, _, a):
        return [graph.op("CONCATENATION", [a, a], [graph.tensor((2, 3))])]

    model.output(*repeat(model, model, count, [a], body))
    with pytest.raises(TinyArenaError, match="WHILE"):
        pipeline.prepare_bytes(model.build(), "model", pipeline.BuildOptions())
