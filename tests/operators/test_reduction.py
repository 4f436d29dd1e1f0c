"""Reductions, running sums and rankings."""

import numpy as np
import pytest

from tests.support.operator_cases import Cases, by_numpy, encoding_of, real_values, stored_values
from tests.support.oracles import run_litert, run_tflm


def add_reduction(cases, kind, dtype, shape, axes):
    source = cases.input(shape, dtype)
    keep_dims = cases.pick(False, True)
    reduced = np.zeros(shape).sum(tuple({axis % len(shape) for axis in axes}), keepdims=keep_dims).shape
    if kind in ("MEAN", "SUM"):
        output = cases.tensor(
            reduced, dtype, cases.pick(cases.encoding(dtype, 2 if kind == "MEAN" else 20), encoding_of(source))
        )
    else:
        output = cases.like(source, reduced)
    cases.add(kind, [source, cases.ints(axes)], output, keep_dims=keep_dims)


@pytest.mark.parametrize(
    ("oracle", "suite"),
    [
        (run_tflm, {"int8": "MEAN SUM REDUCE_MAX REDUCE_MIN", "int16": "MEAN SUM", "bool": "REDUCE_ALL"}),
        (run_tflm, {"float32": "MEAN SUM REDUCE_MAX REDUCE_MIN"}),
        (
            run_litert,
            {"uint8": "MEAN SUM REDUCE_MAX", "int16": "REDUCE_MIN", "bool": "REDUCE_ANY", "float32": "REDUCE_PROD"},
        ),
        (run_litert, {"int32": "MEAN SUM REDUCE_PROD REDUCE_MAX", "int64": "SUM REDUCE_PROD REDUCE_MIN"}),
    ],
)
def test_reductions(oracle, suite):
    cases = Cases(40)
    for dtype, kinds in suite.items():
        for kind in kinds.split():
            add_reduction(cases, kind, dtype, (1, 5, 3, 4), [1, 2])
            add_reduction(cases, kind, dtype, (2, 3, 2, 3, 2), [0, 2, 4])
            add_reduction(cases, kind, dtype, (2, 3, 2, 3, 2), [1, 3])
            for rank in (1, 2, 3, 4):
                axes = cases.random.integers(-rank, rank, cases.integer(1, rank))
                add_reduction(cases, kind, dtype, cases.shape(rank, largest=3), axes)
    cases.check(oracle)


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_means_of_many_counts(dtype):
    cases = Cases(41, samples=1)
    for count in [*range(1, 34), 49, 100, 196, 1024, 3000]:
        add_reduction(cases, "MEAN", dtype, (1, count, 1, 64), [1, 2])
    cases.check_on("host", run_tflm)


def test_a_maximum_with_a_scale_of_its_own_is_rescaled():
    cases = Cases(42)
    source, output = cases.input((6, 4), "int8"), cases.tensor((6,), "int8")
    cases.add("REDUCE_MAX", [source, cases.ints([1])], output)
    cases.check_on("python", by_numpy(lambda x: stored_values(output, real_values(source, x).max(1))), tolerance=1)


def with_ties(cases, shape, dtype):
    return cases.input(shape, dtype, values=lambda: cases.random.choice(cases.values(4, dtype), shape))


@pytest.mark.parametrize(
    ("oracle", "types"),
    [(run_tflm, [("int8", "int32"), ("float32", "int32")]), (run_litert, [("uint8", "int64"), ("int32", "int32")])],
)
def test_places_of_extremes(oracle, types):
    cases = Cases(43)
    for dtype, index_type in types:
        for kind in ("ARG_MAX", "ARG_MIN"):
            for rank in (1, 2, 3, 4):
                source, axis = with_ties(cases, cases.shape(rank), dtype), cases.integer(-rank, rank - 1)
                output = cases.tensor(np.delete(source.shape, axis), index_type)
                cases.add(kind, [source, cases.ints(axis)], output, output_type=index_type.upper())
    cases.check(oracle)


def test_top_k():
    cases = Cases(44)
    for dtype in ("int8", "uint8", "int32", "float32"):
        for shape, count in (((9,), 9), ((2, 3, 7), 3), ((4, 6), 1)):
            source, kept = with_ties(cases, shape, dtype), (*shape[:-1], count)
            cases.add("TOPK_V2", [source, cases.ints(count)], [cases.like(source, kept), cases.tensor(kept, "int32")])
    cases.check(run_litert)


@pytest.mark.parametrize(("oracle", "dtypes"), [(run_tflm, ["int8", "float32"]), (run_litert, ["int32", "int64"])])
def test_running_sums_and_sums_of_many(oracle, dtypes):
    cases = Cases(45)
    for dtype in dtypes:
        for turn in range(8):
            source = cases.input(cases.shape(3), dtype)
            output = cases.tensor(source.shape, dtype, cases.encoding(dtype, 20))
            cases.add(
                "CUMSUM", [source, cases.ints(cases.integer(-3, 2))], output, exclusive=turn & 1, reverse=turn >> 1 & 1
            )
        for count in (2, 3, 5) if dtype != "int64" else ():
            encoding = cases.encoding(dtype)
            terms = [cases.input((3, 5), dtype, encoding) for _ in range(count)]
            cases.add("ADD_N", terms, cases.tensor((3, 5), dtype, cases.encoding(dtype, 20)))
    notes = cases.check(oracle).notes
    assert any("once too often" in note for note in notes) == ("int8" in dtypes)


def test_refusals():
    cases = Cases()
    source, other = cases.input((2, 3), "int8", (0.1, 0)), cases.input((2, 3), "int8", (0.2, 0))
    cases.add("REDUCE_PROD", [source, cases.ints([1])], cases.like(source, (2,)))
    cases.add("ADD_N", [source, other], cases.like(source))
    cases.add("CUMSUM", [source, cases.input((), "int32")], cases.like(source))
    cases.add("MEAN", [source, cases.ints([0])], cases.tensor((3,), "int16"))
    cases.assert_refused("not on int8", "inputs differ in scale", "CUMSUM", "MEAN")
