"""Operators whose indices come from data."""

import numpy as np
import pytest

from tests.support import engines
from tests.support.operator_cases import Cases
from tests.support.oracles import run_litert, run_tflm
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.compiler.simulator import simulate
from tinyarena_host.project import pipeline


def indices_below(cases, limits, shape, dtype="int32"):
    return cases.input(shape, dtype, (None, 0), lambda: cases.random.integers(0, limits, shape))


def add_gather(cases, dtype, index_type):
    source = cases.input(cases.shape(cases.integer(1, 4), largest=4), dtype)
    axis = cases.integer(0, len(source.shape) - 1)
    shared = cases.pick(0, cases.integer(0, axis))
    own = cases.shape(cases.integer(0 if len(source.shape) > 1 else 1, 1 + (len(source.shape) < 4)), largest=3)
    indices = indices_below(cases, source.shape[axis], source.shape[:shared] + own, index_type)
    output = cases.like(source, source.shape[:axis] + own + source.shape[axis + 1 :])
    cases.add("GATHER", [source, indices], output, axis=cases.pick(axis, axis - len(source.shape)), batch_dims=shared)


def add_gather_nd(cases, dtype, index_type):
    source = cases.input(cases.shape(cases.integer(1, 4), largest=4), dtype)
    depth, own = cases.integer(1, len(source.shape)), cases.shape(cases.integer(1, 2), largest=3)
    indices = indices_below(cases, source.shape[:depth], (*own, depth), index_type)
    cases.add("GATHER_ND", [source, indices], cases.like(source, own + source.shape[depth:]))


@pytest.mark.parametrize(
    ("oracle", "types"),
    [
        (run_tflm, [("int8", "int32"), ("float32", "int32")]),
        (run_litert, [("uint8", "int64"), ("int16", "int16"), ("int64", "int32")]),
    ],
)
def test_gathering(oracle, types):
    cases = Cases(30)
    for dtype, index_type in types:
        for _ in range(8):
            add_gather(cases, dtype, index_type)
            add_gather_nd(cases, dtype, index_type)
    cases.check(oracle)


def test_embedding_lookup():
    cases = Cases(31)
    for dtype, output_type in (("float32", "float32"), ("int8", "int8"), ("int8", "float32")):
        encoding = (0.03, 0) if dtype == "int8" else (None, 0)
        table = cases.constant(cases.values((11, 2, 3), dtype), dtype, encoding)
        output = cases.tensor((5, 2, 3), output_type, encoding if dtype == output_type else (None, 0))
        cases.add("EMBEDDING_LOOKUP", [indices_below(cases, 11, (5,)), table], output)
    cases.check(run_tflm, cpus=["armv6m"])


def test_a_large_table_is_streamed_in_pieces():
    cases = Cases(33)
    for dtype, shape in (("int8", (9000, 7)), ("float32", (3000, 2, 3))):
        table = cases.constant(cases.values(shape, dtype), dtype, cases.encoding(dtype))
        cases.add("GATHER", [table, indices_below(cases, shape[0], (2, 9))], cases.like(table, (2, 9, *shape[1:])))
    build = cases.check(run_tflm)
    assert build.layout.constants.window_bytes < 20_000
    arena = arena_of(build)
    assert len(arena) < 9000 * 8 + 3000 * 24 + 8000
    assert arena_of(pipeline.prepare_bytes(arena, "model.arena")) == arena


def test_slices_that_start_where_the_data_says():
    cases = Cases(32, samples=5)
    for dtype in ("int8", "float32"):
        source = cases.input((4, 5, 6), dtype)
        start = indices_below(cases, (3, 1, 4), (3,))
        cases.add("SLICE", [source, start, cases.ints([2, 5, 3])], cases.like(source, (2, 5, 3)))
        begin = cases.input((3,), "int32", values=lambda: [99, cases.integer(-5, 4), 99])
        operands = [source, begin, cases.ints([3, 0, 0]), cases.ints([1, 1, -2])]
        cases.add("STRIDED_SLICE", operands, cases.like(source, (3, 3)), begin_mask=5, end_mask=4, shrink_axis_mask=2)
    cases.check(run_litert)


def faulty(kind, index_type):
    """A model whose second input indexes an axis of five, and the lowest and highest indices that it takes."""
    cases = Cases(samples=1)
    source = cases.input((5, 2), "int8")
    if kind == "large table":
        kind, source = "GATHER", cases.constant(np.ones((5, 600), np.float32))
    index = cases.input((1,) if kind != "SLICE" else (2,), index_type, values=0)
    if kind == "SLICE":
        cases.add(kind, [source, index, cases.constant([2, 2], index_type)], cases.like(source, (2, 2)))
        return cases, 0, 3
    if kind == "STRIDED_SLICE":
        operands = [source, index, cases.ints([0]), cases.ints([1])]
        cases.add(kind, operands, cases.like(source, (2,)), shrink_axis_mask=1)
        return cases, -5, 4
    operands = [index, source] if kind == "EMBEDDING_LOOKUP" else [source, index]
    cases.add(kind, operands, cases.like(source, (2,) if kind == "GATHER_ND" else (1, source.shape[1])))
    return cases, 0, 4


@pytest.mark.parametrize(
    ("kind", "index_type"),
    [
        ("GATHER", "int32"),
        ("GATHER", "int64"),
        ("large table", "int64"),
        ("GATHER_ND", "int64"),
        ("EMBEDDING_LOOKUP", "int32"),
        ("SLICE", "int32"),
        ("STRIDED_SLICE", "int32"),
    ],
)
def test_an_index_out_of_range_is_a_fault(kind, index_type):
    cases, lowest, highest = faulty(kind, index_type)
    build, limits = cases.build(), np.iinfo(index_type)
    for model in (simulate(build, "python"), engines.load(build, "host-checked"), engines.load(build, "armv6m")):
        # In int64, the last one would pass for 1 if only its low word were checked.
        for index in (lowest - 1, highest + 1, limits.min, limits.max, limits.min + 1):
            model.inputs[1][0] = int(index)
            with pytest.raises(IndexError):
                model.invoke()
        for index in (lowest, highest):
            model.inputs[1].data[:] = bytes(len(model.inputs[1].data))
            model.inputs[1][0] = index
            model.invoke()


def test_a_constant_index_out_of_range_is_refused():
    cases = Cases()
    source = cases.input((5, 2), "int8")
    cases.add("GATHER", [source, cases.ints([1, 5])], cases.like(source, (2, 2)))
    cases.add("GATHER_ND", [source, cases.ints([[0, 2]])], cases.like(source, (1,)))
    cases.assert_refused("GATHER '", "GATHER_ND '", "out of range")
