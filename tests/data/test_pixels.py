"""Which real values pixels become, and what the user is told of that."""

import numpy as np
import pytest
from PIL import Image

from tests.support.sensor_models import echo_build, quantised
from tests.support.tflite_builder import ModelBuilder
from tinyarena_host import TinyArenaError
from tinyarena_host.inputs.data import load_samples
from tinyarena_host.project.pipeline import prepare_bytes

PIXELS = np.random.default_rng(0).integers(0, 256, (2, 4, 6, 3), np.uint8)
GREY = PIXELS[0, ..., 0]
SHAPE = (1, 4, 6, 3)


@pytest.fixture
def load(tmp_path):
    def load(pixels, *kind, **options):
        np.save(tmp_path / "a.npy", pixels)
        return load_samples(tmp_path / "a.npy", echo_build((1, *pixels.shape[1:]), *kind, **options))

    return load


@pytest.mark.parametrize("dtype", [np.uint8, np.int64])
@pytest.mark.parametrize("kind", [("float32", None, 0), ("int8", 0.01, 3)])
def test_an_array_of_pixels_takes_the_range(load, dtype, kind):
    (found,) = load(PIXELS.astype(dtype), *kind, pixel_range=(-1, 1)).inputs
    np.testing.assert_allclose(found[:, 0], quantised(PIXELS / 127.5 - 1, *kind), atol=1e-6)


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 3, 1, 2)])
def test_each_channel_has_its_own_mean(load, axes):
    (found,) = load(PIXELS.transpose(axes), mean=(0.1, 0.5, 0.9), std=0.25).inputs
    np.testing.assert_allclose(found[:, 0], ((PIXELS / 255 - [0.1, 0.5, 0.9]) * 4).transpose(axes), atol=1e-6)


def test_pixels_that_are_not_scaled_get_a_note(load):
    for samples in (load(PIXELS), load(PIXELS.astype(float), pixel_range=(0, 1))):
        assert samples.inputs[0][:, 0].tolist() == PIXELS.tolist() and "--pixel-range" in samples.notes[0]
    assert not load(PIXELS / 255, pixel_range=(0, 1)).notes
    with pytest.raises(TinyArenaError, match="--pixel-range"):
        load(PIXELS, "int8", 0.01)


@pytest.mark.parametrize(
    ("kind", "operand", "takes_bytes"),
    [("MUL", 1 / 255, True), ("DIV", 127.5, True), ("SUB", 127.5, True), ("MUL", 2, False), ("MUL", 255, False)],
)
def test_a_scaling_inside_the_model_is_noticed(tmp_path, kind, operand, takes_bytes):
    model = ModelBuilder()
    model.op(
        kind, [model.input(SHAPE, "float32"), model.constant(np.float32([operand]))], [model.output(SHAPE, "float32")]
    )
    Image.fromarray(PIXELS[0]).save(tmp_path / "a.png")
    (note,) = load_samples(tmp_path / "a.png", prepare_bytes(model.build(), "m")).notes
    assert "0 to 1" in note and "--pixel-range" in note and ("--pixel-range 0,255" in note) == takes_bytes


@pytest.mark.parametrize("dtype", [np.int32, np.float32, np.uint16])
def test_bytes_in_a_wide_tiff(tmp_path, dtype):
    Image.fromarray(GREY.astype(dtype)).save(tmp_path / "a.tiff")
    samples = load_samples(tmp_path / "a.tiff", echo_build((1, 4, 6, 1), "uint8", 1.0))
    assert samples.inputs[0].reshape(4, 6).tolist() == GREY.tolist() and "255 was taken for white" in samples.notes[0]


@pytest.mark.parametrize("pixels", [GREY.astype(np.int32) * 4, GREY.astype(np.int32) - 9, GREY / np.float32(255)])
def test_other_32_bit_pixels_are_refused(tmp_path, pixels):
    Image.fromarray(pixels).save(tmp_path / "a.tiff")
    with pytest.raises(TinyArenaError, match="32-bit pixels"):
        load_samples(tmp_path / "a.tiff", echo_build((1, 4, 6, 1), "uint8", 1.0))
