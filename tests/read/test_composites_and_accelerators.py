"""Operators that stand for something else: a subgraph, or code for an accelerator."""

import numpy as np
import pytest

from tests.support.engines import assert_matches
from tests.support.oracles import run_litert
from tests.support.tflite_builder import ModelBuilder
from tinyarena_host.graph.errors import TinyArenaError
from tinyarena_host.project import pipeline

SHAPE = (2, 3)


def call(graph, body, inputs, outputs):
    graph.op("STABLEHLO_COMPOSITE", inputs, outputs)
    op = graph.raw.operators[-1]
    op.builtinOptions2Type = graph.schema.BuiltinOptions2.StableHLOCompositeOptions
    op.builtinOptions2 = options = graph.schema.StableHLOCompositeOptionsT()
    options.name, options.decompositionSubgraphIndex = "test.layer", body.index
    options.compositeAttributes = [0]
    return outputs[0]


def samples():
    return [[values] for values in np.random.default_rng(0).normal(size=(2, *SHAPE)).astype(np.float32)]


def test_nested_and_repeated_composites():
    model = ModelBuilder()
    outer, inner = model.subgraph(), model.subgraph()
    difference = inner.op("SUB", [inner.input(SHAPE), inner.input(SHAPE)], [inner.output(SHAPE)])
    inner.op("TANH", [difference], [inner.output(SHAPE)])
    parts = [outer.tensor(SHAPE), outer.tensor(SHAPE)]
    call(outer, inner, [outer.input(SHAPE), outer.constant(np.full(SHAPE, 0.5, np.float32))], parts)
    outer.op("MUL", parts, [outer.output(SHAPE)])
    once = call(model, outer, [model.input(SHAPE)], [model.tensor(SHAPE)])
    call(model, outer, [once], [model.output(SHAPE)])
    data = model.build()
    assert_matches(data, samples(), run_litert(data, samples()), tolerance=1e-5, cpus=False)


def test_a_composite_may_return_an_input_a_constant_or_one_result_twice():
    model = ModelBuilder()
    body = model.subgraph()
    ones = np.ones(SHAPE, np.float32)
    parameter = body.output(body.input(SHAPE))
    body.output(body.constant(ones))
    body.output(body.op("NEG", [parameter], [body.output(SHAPE)]))
    call(model, body, [model.input(SHAPE)], [model.output(SHAPE) for _ in range(4)])
    assert_matches(model.build(), samples(), [[x, ones, -x, -x] for (x,) in samples()], cpus=False)


@pytest.mark.parametrize("fault", ["differ in their inputs or outputs", "calls itself", "names no subgraph"])
def test_damaged_composites(fault):
    model = ModelBuilder()
    body = model.subgraph()
    body.output(body.input(SHAPE, "int32"))
    call(model, model if fault == "calls itself" else body, [model.input(SHAPE)], [model.output(SHAPE)])
    if fault == "names no subgraph":
        model.raw.operators[0].builtinOptions2 = None
    with pytest.raises(TinyArenaError, match=fault):
        pipeline.prepare_bytes(model.build(), "model")


@pytest.mark.parametrize(
    ("kind", "target"), [("ethos-u", "Ethos-U"), ("edgetpu-custom-op", "Edge TPU"), ("DISPATCH_OP", "NPU")]
)
def test_code_for_an_accelerator_is_refused_by_name(kind, target):
    model = ModelBuilder()
    scratch = [model.tensor((64,), "uint8")] if kind == "ethos-u" else []
    model.op(kind, [*scratch, model.input(SHAPE)], [model.output(SHAPE)])
    with pytest.raises(TinyArenaError, match=f"compiled for an {target}.*from before that compiler"):
        pipeline.prepare_bytes(model.build(), "model")
