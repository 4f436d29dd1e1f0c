"""The sensor options: their spelling, their checks, and their life in an arena."""

import argparse

import numpy as np
import pytest
from PIL import Image

import tinyarena_host
from tests.support.sensor_models import echo_build, echo_model
from tinyarena_host import TinyArenaError
from tinyarena_host.cli.options import add_sensor_arguments
from tinyarena_host.compiler.build import Equipment
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.inputs.sensors.options import SensorOptions, stored_options
from tinyarena_host.project import pipeline
from tinyarena_host.project.options import BuildOptions


def parse(*words):
    parser = argparse.ArgumentParser()
    add_sensor_arguments(parser)
    return SensorOptions(**vars(parser.parse_args(words)))


def test_flags_and_keywords_agree_and_lists_may_start_with_a_minus():
    found = parse("--pixel-range", "-1,1", "--mean", "-.5,0,9.8", "--std", "2", "--columns", "a, b", "--hop", "5")
    assert found == SensorOptions(pixel_range=[-1, 1], mean=np.array([-0.5, 0, 9.8]), std=2, columns="a,b", hop=5)


@pytest.mark.parametrize(
    "name, value",
    [
        ("std", "0"),
        ("mean", "nan"),
        ("mean", "1,,2"),
        ("hop", "0"),
        ("hop", 1.5),
        ("pixel_range", "1"),
        ("channel_order", "gbr"),
    ],
)
def test_a_bad_value_is_wrong_usage(name, value, capsys):
    flag = "--" + name.replace("_", "-")
    with pytest.raises(TinyArenaError, match=f"{flag} takes"):
        SensorOptions(**{name: value})
    with pytest.raises(SystemExit, match="2"):
        parse(flag, str(value))
    assert flag in capsys.readouterr().err


@pytest.mark.parametrize(
    "shape, options, message",
    [
        ((1, 50, 3), {"mean": (1, 2)}, "--mean has 2 values"),
        ((1, 50, 3), {"mean": (1, 2, 3), "std": (1, 2)}, "--std has 2 values"),
        ((1, 16, 16, 3), {"std": (1, 2)}, "--std has 2 values"),
        ((1, 50, 3), {"columns": "a,b"}, "Name 3 or 150"),
        ((1, 50, 3), {"pixel_range": (0, 1)}, "is no picture"),
    ],
)
def test_options_must_suit_the_input(shape, options, message):
    with pytest.raises(TinyArenaError, match=message):
        echo_build(shape, **options)


def test_options_survive_a_rebuild_and_can_be_overridden():
    arena = arena_of(echo_build((1, 4, 3), mean=(1, 2, 3), hop=2, columns="x,y,z"))
    assert arena_of(pipeline.prepare_bytes(arena, "old.arena")) == arena
    rebuilt = pipeline.prepare_bytes(arena, "old.arena", BuildOptions(hop=3))
    assert stored_options(rebuilt) == SensorOptions(mean=(1, 2, 3), hop=3, columns="x,y,z")
    assert arena_of(rebuilt) == arena_of(echo_build((1, 4, 3), mean=(1, 2, 3), hop=3, columns="x,y,z"))


@pytest.mark.parametrize("record", [b'{"newer": 2}', b'{"labels": "x"}', b'{"hop": 0}', b"[1]", b"\xff"])
def test_an_unknown_record_is_refused(record):
    build = echo_build((1, 4, 3)).equipped(Equipment({"options": record}))
    with pytest.raises(TinyArenaError, match="options are damaged, or come from a newer"):
        pipeline.prepare_bytes(arena_of(build), "old.arena")


def test_dim_calibration_pictures_do_not_change_what_a_pixel_means(tmp_path):
    pixels = np.arange(64, dtype=np.uint8).reshape(8, 8)
    Image.fromarray(pixels).save(tmp_path / "dim.png")
    (tmp_path / "m.tflite").write_bytes(echo_model((1, 8, 8, 1)))
    result = tinyarena_host.run(tmp_path / "m.tflite", tmp_path / "dim.png", calibrate=tmp_path / "dim.png")
    assert result.outputs[0].dtype == np.int8
    np.testing.assert_allclose(result.values[0].reshape(8, 8), pixels / 255, atol=1e-3)
