"""The first input from a source: streamed a band at a time, or read whole."""

import functools
import io
from array import array

import numpy as np
import pytest

from tests.support.int8_networks import Network
from tests.support.small_models import SAME, Example
from tinyarena.frames import Frames
from tinyarena.motion import Window
from tinyarena_host import bench, deploy, run, verify
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.compiler.simulator import simulate
from tinyarena_host.project.options import BuildOptions
from tinyarena_host.project.pipeline import prepare_bytes

ROWS, COLUMNS = 45, 38


@functools.cache
def example():
    """Its first layer leaves the input's last rows unread."""
    net = Network(3)
    x = net.input((1, ROWS, COLUMNS, 3))
    x = net.convolution(x, 2, filters=(3, 3), strides=(4, 4), dilations=(1, 1), padding="VALID")
    net.model.output(net.dense(net.depthwise(x, filters=(3, 3), **SAME), 5))
    return Example.of(net.model.build(), net.samples())


@functools.cache
def built(is_streamed):
    build = prepare_bytes(example().data, "net", BuildOptions(stream_input=is_streamed))
    assert build.streams_input == is_streamed
    return build


class Trickle(io.BytesIO):
    def readinto(self, view):
        return super().readinto(view[:37])


@pytest.fixture(params=[True, False], ids=["streamed", "whole"])
def model(request):
    return simulate(built(request.param))


def answer(model):
    return bytes(model.outputs[0].data)


def test_every_kind_of_source_gives_tflms_bytes(model):
    both = Trickle(example().inputs.tobytes())
    for question, expected in zip(example().inputs, example().outputs, strict=True):
        raw = question.tobytes()
        for source in (raw, array("b", raw), question, io.BytesIO(raw), both):
            model.outputs[0].data[:] = bytes(5)
            model.invoke(source)
            assert answer(model) == expected.tobytes()


def test_slices_and_predict_give_tflms_bytes(model):
    (first, second), tensor = example().inputs, model.inputs[0]
    assert len(list(model.steps(first.tobytes()))) > 1 and answer(model) == example().outputs[0].tobytes()
    reals = (second.ravel().astype(np.float32) - tensor.zero_point) * np.float32(tensor.scale)
    assert len(tensor) == len(reals)
    for values in (reals.tolist(), array("f", reals)):
        model.invoke(first)
        model.predict(values)
        assert answer(model) == example().outputs[1].tobytes()


def test_a_source_of_the_wrong_length_raises_and_spoils_nothing(model):
    raw = example().inputs[0].tobytes()
    for source in (raw[:-1], raw + b"!", io.BytesIO(raw[:-1]), Trickle(raw[:900])):
        with pytest.raises(ValueError, match="source"):
            model.invoke(source)
    model.invoke(raw)
    assert answer(model) == example().outputs[0].tobytes()


def test_a_streamed_input_needs_a_source_each_time():
    model = simulate(built(True), "python")
    model.invoke(example().inputs[0])
    assert answer(model) == example().outputs[0].tobytes()
    with pytest.raises(ValueError, match="streamed"):
        model.invoke()
    with pytest.raises(ValueError):
        Window(model)


@pytest.mark.parametrize(
    "width, height, form, crop",
    [
        (38, 45, "rgb888", None),
        (160, 120, "rgb565be", None),
        (20, 17, "grey", None),
        (99, 140, "rgb565le", (7, 9, 80, 101)),
    ],
)
def test_frames_from_a_buffer_or_a_fifo_are_those_of_a_plain_load(model, width, height, form, crop):
    size = width * height * {"grey": 1, "rgb888": 3}.get(form, 2)
    pictures = [np.random.default_rng(seed).bytes(size) for seed in range(2)]
    plain, fifo = simulate(built(False)), Trickle(b"".join(pictures))
    frames = Frames(model, width, height, form, crop=crop)
    for picture in pictures:
        Frames(plain, width, height, form, crop=crop).load(picture)
        expected = bytes(plain.inputs[0].data)
        for frame in (picture, fifo):
            frames.load(frame)
            assert whole_input(model) == expected
    plain.invoke()
    frames.load(pictures[1])
    model.invoke()
    assert answer(model) == answer(plain)
    with pytest.raises(ValueError, match="ended early"):
        frames.load(fifo)
        model.invoke()


def whole_input(model):
    band, size, parts = model.inputs[0].data, len(model.inputs[0]), []
    if len(band) == size:
        return bytes(band)
    for start in range(0, size, len(band)):
        model._feeder.waiting.fill_band(start, min(start + len(band), size))
        parts.append(bytes(band[: size - start]))
    return b"".join(parts)


def test_streaming_allocates_nothing_on_a_board(each_board):
    raw, picture = example().inputs[0].tobytes(), np.random.default_rng(0).bytes(64 * 48 * 2)
    plain = simulate(built(False))
    Frames(plain, 64, 48, "rgb565be").load(picture)
    plain.invoke()
    each_board.put_files({"a.arena": arena_of(built(True), [each_board.arch]), "raw": raw, "picture": picture * 2})
    each_board.run("""
import micropython
from tinyarena import Model
from tinyarena.frames import Frames
model = Model("a.arena", "file")
frames, fifo = Frames(model, 64, 48, "rgb565be"), open("picture", "rb")
def locked(source, frame):
    micropython.heap_lock()
    try:
        if frame:
            frames.load(frame)
        model.invoke(source)
    finally:
        micropython.heap_unlock()
    return bytes(model.outputs[0].data)
answers = [locked(open("raw", "rb").read(), None), locked(open("raw", "rb"), None)]
frames.load(fifo)
model.invoke()
answers += [locked(None, fifo), locked(None, open("picture", "rb").read(64 * 48 * 2))]
""")
    assert each_board.value("answers") == [example().outputs[0].tobytes()] * 2 + [answer(plain)] * 2


def test_the_commands_stream_to_a_board(get_board, tmp_path):
    path, options = tmp_path / "net.tflite", {"port": get_board("m0").port, "stream_input": True}
    path.write_bytes(example().data)
    np.savez(tmp_path / "inputs.npz", in0=example().inputs)
    assert deploy(path, **options).engine == "native"
    assert verify(path, **options).checked_bytes > 5
    np.testing.assert_array_equal(run(path, tmp_path / "inputs.npz", **options).outputs[0], example().outputs)
    assert bench(path, **options)["steps"]
