"""Frame conversion, against Pillow and plain numpy."""

import io
from array import array

import numpy as np
import pytest
from PIL import Image

from tests.support.sensor_models import BOARD_ARCHS, echo_build, quantised
from tinyarena import ArenaError, Model
from tinyarena.frames import Frames
from tinyarena_host import native
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.compiler.simulator import simulate


def noise(*shape):
    return np.random.default_rng(sum(shape)).integers(0, 256, shape, np.uint8)


def convert(build, frame, width, height, form, **keywords):
    model = Model(io.BytesIO(build.image(["host-checked"])), "ram", "native", native.host_loader(checked=True))
    Frames(model, width, height, form, **keywords).load(frame)
    return np.frombuffer(model.inputs[0].data, model.inputs[0].dtype).reshape(model.inputs[0].shape)


def resized(pixels, height, width, **keywords):
    form, channels = ("grey", 1) if pixels.ndim == 2 else ("rgb888", 3)
    build = echo_build((1, height, width, channels), "uint8", 1.0)
    return convert(build, pixels, pixels.shape[1], pixels.shape[0], form, **keywords)[0].squeeze().astype(int)


def area_means(pixels, height, width):
    fine = pixels.repeat(height, axis=0).repeat(width, axis=1)
    return fine.reshape(height, pixels.shape[0], width, pixels.shape[1], -1).mean(axis=(1, 3)).squeeze()


@pytest.mark.parametrize("seed", range(20))
def test_shrinking_averages_areas(seed):
    random = np.random.default_rng(seed)
    height, width = random.integers(2, 9, 2).tolist()
    pixels = noise(height + int(random.integers(40)), width + int(random.integers(40)), *[3] * (seed % 2))
    found = resized(pixels, height, width, crop=(0, 0, pixels.shape[1], pixels.shape[0]))
    assert np.abs(found - area_means(pixels, height, width)).max() < 0.8


@pytest.mark.parametrize("size", [(5, 7), (11, 8), (32, 45)])
def test_enlarging_is_bilinear(size):
    pixels = noise(5, 7)
    wanted = Image.fromarray(pixels.astype(np.float32)).resize(size[::-1], Image.Resampling.BILINEAR)
    assert np.abs(resized(pixels, *size, crop=(0, 0, 7, 5)) - np.asarray(wanted)).max() < 0.7


def test_a_large_white_frame_stays_white():
    assert (resized(np.full((700, 900, 3), 255, np.uint8), 3, 3) == 255).all()


def test_the_default_crop_is_the_middle():
    wide, tall = noise(6, 14, 3), noise(11, 4)
    np.testing.assert_array_equal(resized(wide, 6, 8), wide[:, 3:11])
    np.testing.assert_array_equal(resized(tall, 5, 4), tall[3:8])
    np.testing.assert_array_equal(resized(wide, 2, 3, crop=(11, 4, 3, 2)), wide[4:, 11:])


def test_colour_and_grey_convert_as_in_pillow():
    colour, grey = noise(16, 16, 3), noise(16, 16)
    found = convert(echo_build((1, 16, 16, 1), "uint8", 1.0), colour, 16, 16, "rgb888")
    np.testing.assert_array_equal(found.squeeze(), Image.fromarray(colour).convert("L"))
    found = convert(echo_build((1, 16, 16, 3), "uint8", 1.0), grey, 16, 16, "grey")
    np.testing.assert_array_equal(found[0], Image.fromarray(grey).convert("RGB"))


@pytest.mark.parametrize("form, dtype", [("rgb565le", "<u2"), ("rgb565be", ">u2")])
def test_every_rgb565_colour(form, dtype):
    words = np.arange(65536).reshape(256, 256)
    wanted = np.stack([(words >> 11) / 31, (words >> 5 & 63) / 63, (words & 31) / 31], axis=2) * 255
    found = convert(echo_build((1, 256, 256, 3), "uint8", 1.0), words.astype(dtype).tobytes(), 256, 256, form)[0]
    assert np.abs(found - wanted).max() < 1
    assert found[-1, -1].tolist() == [255, 255, 255]


PIXELS = np.arange(256 * 3).reshape(16, 16, 3).astype(np.uint8)
TORCH = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}


@pytest.mark.parametrize(
    "kind, options, wanted",
    [
        (("int8", 0.3, 17), {}, PIXELS.astype(int) - 128),
        (("uint8", 0.01, 99), {}, PIXELS),
        (("int16", 0.001, 0), {}, PIXELS.astype(int) * 257 - 32768),
        (("float32", None, 0), {}, np.float32(PIXELS / 255)),
        (("float32", None, 0), {"pixel_range": "0,255", "channel_order": "BGR"}, PIXELS[..., ::-1]),
        (("float32", None, 0), {"mean": 127.5, "std": 127.5}, np.float32((PIXELS - 127.5) / 127.5)),
        (("int8", 0.0071, -1), {"pixel_range": (-1, 1)}, quantised(PIXELS / 127.5 - 1, "int8", 0.0071, -1)),
        (("int8", 0.02, -14), TORCH, quantised((PIXELS / 255 - TORCH["mean"]) / TORCH["std"], "int8", 0.02, -14)),
    ],
)
def test_pixels_become_elements_as_the_options_say(kind, options, wanted):
    last = convert(echo_build((1, 16, 16, 3), *kind, **options), PIXELS, 16, 16, "rgb888")
    first = convert(echo_build((1, 3, 16, 16), *kind, **options), PIXELS, 16, 16, "rgb888")
    np.testing.assert_allclose(last[0], wanted, rtol=0, atol=1e-6)
    np.testing.assert_array_equal(first[0], last[0].transpose(2, 0, 1))


@pytest.mark.parametrize("shape", [(1, 9, 9), (1, 1, 9, 9), (9, 9, 1), (1, 81)])
def test_grey_inputs_of_other_ranks(shape):
    pixels = noise(9, 9)
    assert convert(echo_build(shape, "uint8", 1.0), pixels, 9, 9, "grey").tobytes() == pixels.tobytes()


@pytest.mark.parametrize(
    "action, error, message",
    [
        (lambda model: Frames(model, 4, 4, "rgb565le").load(bytes(16)), ValueError, "16 bytes, not 32"),
        (lambda model: Frames(model, 4, 4, "grey").load(array("H", range(16))), ValueError, "32 bytes, not 16"),
        (lambda model: Frames(model, 4, 4, "rgb565"), ValueError, "rgb565le, rgb565be"),
        (lambda model: Frames(model, 0, 4, "grey"), ValueError, "width and height"),
        (lambda model: Frames(model, 4, 4, "grey", crop=(1, 0, 4, 4)), ValueError, "inside the frame"),
        (lambda model: Frames(model, 4, 4, "grey", crop=(0, -1, 2, 2)), ValueError, "inside the frame"),
        (lambda model: Frames(model, 4, 4, "grey", crop=(0, 0, 2, 0)), ValueError, "inside the frame"),
        (lambda model: Frames(simulate(echo_build((1, 50, 3)), "python"), 4, 4, "grey"), ArenaError, "no picture"),
    ],
)
def test_misuse_is_refused(action, error, message):
    with pytest.raises(error, match=message):
        action(simulate(echo_build((1, 4, 4, 1)), "python"))


def test_a_closed_model_is_not_written_to():
    with simulate(echo_build((1, 4, 4, 1)), "python") as model:
        frames = Frames(model, 4, 4, "grey")
    with pytest.raises(ValueError, match="closed"):
        frames.load(bytes(16))


ON_BOARD = """
import micropython
from array import array
from tinyarena import Model
from tinyarena.frames import Frames

def check(name, form, wrap, locked):
    model = Model(name + ".arena")
    with open(name + ".frame", "rb") as file:
        frame = wrap(file.read())
    frames = Frames(model, 13, 9, form)
    frames.load(frame)
    model.inputs[0].data[:] = bytes(len(model.inputs[0].data))
    if locked:
        micropython.heap_lock()
    frames.load(frame)
    if locked:
        micropython.heap_unlock()
    return model.engine, bytes(model.inputs[0].data)
"""
BOARD_CASES = [
    ("grey", 1, "bytes", ((1, 12, 11, 1), "int8", 0.1)),
    ("rgb565le", 2, "lambda data: array('H', data)", ((1, 4, 5, 3), "uint8", 0.1)),
    ("rgb565be", 2, "lambda data: memoryview(b'?' + data)[1:]", ((1, 5, 5, 1), "int16", 0.1)),
    ("rgb888", 3, "bytearray", ((1, 3, 4, 6), "float32")),
]


@pytest.mark.parametrize("name", [*BOARD_ARCHS, "minimal"])
def test_a_board_gives_the_hosts_bytes_and_allocates_nothing(get_board, name):
    archs = [BOARD_ARCHS[name]] if name in BOARD_ARCHS else []
    files, wanted = {}, {}
    for form, pixel_bytes, _, tensor in BOARD_CASES:
        build, frame = echo_build(*tensor), noise(9, 13, pixel_bytes).tobytes()
        files |= {f"{form}.arena": arena_of(build, archs), f"{form}.frame": frame}
        wanted[form] = ("native" if archs else "python", convert(build, frame, 13, 9, form).tobytes())
    board = get_board(name)
    board.put_files(files)
    board.run(ON_BOARD)
    for form, _, wrap, _ in BOARD_CASES:
        assert board.value(f"check({form!r}, {form!r}, {wrap}, {bool(archs)})") == wanted[form]
    with pytest.raises(Exception, match="has 117 bytes, not 234"):
        board.run("check('grey', 'rgb565le', memoryview, False)")
