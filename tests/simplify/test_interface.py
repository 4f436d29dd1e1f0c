"""--integer-io, --softmax, --stateless and --feed-back, against the reference runtimes on the unchanged models."""

import numpy as np
import pytest

from tests.support import engines
from tests.support.oracles import run_tflm
from tests.support.tflite_builder import ModelBuilder
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.compiler.simulator import simulate
from tinyarena_host.formats.tflite.writer import write_tflite
from tinyarena_host.graph.errors import TinyArenaError
from tinyarena_host.project.options import BuildOptions
from tinyarena_host.project.pipeline import prepare_bytes

RANDOM = np.random.default_rng(0)


def built(model, **options):
    """Through its arena, which must keep what the options did."""
    first = prepare_bytes(model.build(), "model", BuildOptions(**options))
    return prepare_bytes(arena_of(first, []), "model")


def run(build, samples):
    return engines.run(simulate(build, "python"), samples)


def with_float_ends(shape):
    model = ModelBuilder()
    x = model.op("QUANTIZE", [model.input(shape, name="x")], [model.tensor(shape, "int8", 0.25, -100)])
    y = model.op("RELU", [x], [model.tensor(shape, "int8", 0.5, -128)])
    model.op("DEQUANTIZE", [y], [model.output(shape, name="y")])
    return model


def test_integer_ends_give_the_bytes_inside():
    model, levels = with_float_ends((1, 6)), RANDOM.integers(-128, 127, (1, 6)).astype(np.int8)
    build = built(model, integer_io=True)
    assert [(x.name, x.dtype, x.scale) for x in build.graph.inputs + build.graph.outputs] == [
        ("x", "int8", 0.25),
        ("y", "int8", 0.5),
    ]
    ((wanted,),) = run_tflm(model.build(), [[((levels + 100.0) * 0.25).astype(np.float32)]])
    np.testing.assert_array_equal((run(build, [[levels]])[0][0] + 128.0) * 0.5, wanted)


def test_integer_ends_are_suggested_where_they_save_much_and_keep_the_range_of_pixels():
    small, large = (prepare_bytes(with_float_ends(shape).build(), "model") for shape in ((1, 6), (1, 16, 16, 3)))
    assert not any("--integer-io" in note for note in small.notes)
    assert any("--integer-io makes them 4,608 bytes smaller" in note for note in large.notes)
    attachments = built(with_float_ends((1, 16, 16, 3)), integer_io=True).attachments
    assert BuildOptions.kept_in(attachments).pixel_range == (0, 1)


@pytest.mark.parametrize("shape", [(1, 5), (1, 5, 1, 1), (2, 5), (1, 1)])
@pytest.mark.parametrize(("dtype", "encoding"), [("float32", ()), ("int8", (0.1, 3)), ("int16", (0.1, 0))])
def test_softmax(shape, dtype, encoding):
    model = ModelBuilder()
    model.op(
        "RESHAPE",
        [model.input(shape, dtype, *encoding), model.constant(shape)],
        [model.output(shape, dtype, *encoding)],
    )
    stored = RANDOM.integers(-9, 9, shape).astype(dtype)
    powers = np.exp((stored - encoding[1]) * encoding[0] if encoding else stored).reshape(shape[:2])
    wanted = powers / (1 + powers if shape == (1, 1) else powers.sum(axis=1, keepdims=True))
    build = built(model, softmax=True)
    found, output = run(build, [[stored]])[0][0], build.graph.outputs[0]
    np.testing.assert_allclose(
        (found - float(output.zero_point)) * (output.scale or 1), wanted.reshape(shape), atol=0.005
    )
    assert "changed nothing" in prepare_bytes(arena_of(build, []), "model", BuildOptions(softmax=True)).notes[0]


def accumulator(dtype="float32", encodings=((), ())):
    model = ModelBuilder()
    x, state = (model.input((1, 3), dtype, *encodings[0], name=name) for name in ("x", "h:0"))
    total = model.op("ADD", [x, state], [model.output((1, 3), dtype, *encodings[1], name="h_next")])
    model.op("ADD", [total, total], [model.output((1, 3), dtype, *encodings[1], name="y")])
    return model


@pytest.mark.parametrize(("dtype", "encodings"), [("float32", ((), ())), ("int8", ((0.5, 7), (0.5, -9)))])
def test_feeding_back_is_what_a_program_would_do_by_hand(dtype, encodings):
    model = accumulator(dtype, encodings)
    samples = [[RANDOM.integers(0, 12, (1, 3)).astype(dtype)] for _ in range(4)]
    state, wanted = np.full((1, 3), 7 * (dtype == "int8"), dtype), []
    for (x,) in samples:
        ((following, y),) = run_tflm(model.build(), [[x, state]])
        state = following + (16 if dtype == "int8" else 0)
        wanted.append([y])
    build = built(model, feed_back="h_next=h")
    engines.assert_close(run(build, samples), wanted, 0, "fed back")
    engines.assert_close(run_tflm(write_tflite(build.graph), samples), wanted, 0, "exported")
    stateless = built(model, feed_back={"h_next": "h"}, stateless=True)
    engines.assert_close(run(stateless, samples[:1] * 3), wanted[:1] * 3, 0, "stateless")


@pytest.mark.parametrize(
    ("pairs", "words"),
    [("h_next", "such as h_out=h_in"), ("h=h", "outputs: 'h_next' .1, 3., 'y'"), (["h_next=h", "y=x"], "no output")],
)
def test_a_wrong_pair_is_refused(pairs, words):
    with pytest.raises(TinyArenaError, match=words):
        built(accumulator(), feed_back=pairs)
