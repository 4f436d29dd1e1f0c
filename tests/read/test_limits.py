"""Small files that stand for huge models are refused before the work is done."""

import struct

import numpy as np
import pytest

from tests.support.tflite_builder import ModelBuilder
from tinyarena_host.formats import read_model
from tinyarena_host.formats.flatbuffer import root_table
from tinyarena_host.graph import limits
from tinyarena_host.graph.errors import TinyArenaError
from tinyarena_host.passes.simplify import simplify

pytestmark = pytest.mark.timeout(60)


@pytest.mark.parametrize(
    ("shape", "message"), [((1 << 30, 1 << 30), "elements"), ((0, 1 << 30, 4), "elements"), ((1,) * 9, "dimensions")]
)
def test_tensor_size_and_rank(shape, message):
    model = ModelBuilder()
    model.output(model.input(shape))
    with pytest.raises(TinyArenaError, match=f"{message} in tensor.*the limit is"):
        read_model(model.build(), "model")


@pytest.mark.parametrize(("side", "layers", "message"), [(8000, 1, "16,777,216 elements"), (4000, 9, "in all")])
def test_the_size_of_what_is_computed(side, layers, message):
    model = ModelBuilder()
    x = model.input((side, side))
    for _ in range(layers):
        x = model.op("NEG", [x], [model.tensor(x.shape)])
    model.output(x)
    (problem,) = simplify(read_model(model.build(), "model")).problems
    assert message in problem.cause


def nested(depth, calls):
    """Each subgraph calls the next, and the last one is empty."""
    model = graph = ModelBuilder()
    model.output(model.input((1,)))
    for _ in range(depth):
        inner = model.subgraph()
        for _ in range(calls):
            graph.op("CALL_ONCE", [], [], init_subgraph_index=inner.index)
        graph = inner
    return model, graph


def test_nesting():
    assert len(list(read_model(nested(limits.MOST_NESTING, 1)[0].build(), "model").walk())) == limits.MOST_NESTING + 1
    with pytest.raises(TinyArenaError, match="nested subgraphs"):
        read_model(nested(limits.MOST_NESTING + 1, 1)[0].build(), "model")


def test_a_subgraph_counts_each_time_that_it_is_used(monkeypatch):
    monkeypatch.setattr(limits, "MOST_OPERATORS", 2000)
    with pytest.raises(TinyArenaError, match="operators, and the limit is 2,000"):
        read_model(nested(8, 100)[0].build(), "model")


def test_recursion():
    model, last = nested(2, 1)
    last.op("CALL_ONCE", [], [], init_subgraph_index=1)
    with pytest.raises(TinyArenaError, match="subgraph 1 calls itself"):
        read_model(model.build(), "model")


def test_a_buffer_counts_for_each_tensor_that_shares_it():
    model = ModelBuilder()
    first = model.constant(np.zeros(1 << 20, np.int8))
    for _ in range(513):
        model.output(first.shape, "int8").raw.buffer = first.raw.buffer
    with pytest.raises(TinyArenaError, match="bytes of constants"):
        read_model(model.build(), "model")


def test_file_size(monkeypatch):
    monkeypatch.setattr(limits, "MOST_FILE_BYTES", 100)
    with pytest.raises(TinyArenaError, match="101 bytes, and the limit is 100"):
        read_model(bytes(101), "model")


def test_one_string_that_many_offsets_share():
    count, length = 10_000, 100_000
    header = struct.pack("<I3H2xiII", 12, 6, 8, 4, 8, 4, count)
    offsets = b"".join(struct.pack("<I", 4 * (count - index)) for index in range(count))
    table = root_table(header + offsets + struct.pack("<I", length) + b"x" * length)
    with pytest.raises(limits.Damaged, match="far too often"):
        table.strings(0)
