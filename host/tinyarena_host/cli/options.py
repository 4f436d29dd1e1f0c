"""Makes flags of the declared options."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable
from typing import Any

from ..graph.errors import TinyArenaError
from ..inputs.declaring import Declaration, Kind, flag_of
from ..inputs.sensors.options import SensorOptions
from ..project.options import BuildOptions


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a .tflite, .onnx, .circle, .pb, .ms or .arena file")
    sensor_names = SensorOptions.declarations()
    own = {name: each for name, each in BuildOptions.declarations().items() if name not in sensor_names}
    add_options(parser, "shaping the build", own)
    add_sensor_arguments(parser)


def add_sensor_arguments(parser: argparse.ArgumentParser) -> None:
    add_options(parser, "sensor data (stored in the arena)", SensorOptions.declarations())


def add_options(parser: argparse.ArgumentParser, title: str, declarations: dict[str, Declaration]) -> None:
    # Before Python 3.14, argparse takes the value in `--pixel-range -1,1` for an option. This is 3.14's rule.
    parser._negative_number_matcher = re.compile(r"-\.?\d")
    group = parser.add_argument_group(title)
    for name, declaration in declarations.items():
        how: dict[str, Any] = {"action": "store_true", "default": None}
        if declaration.metavar:
            how = {"metavar": declaration.metavar, "type": argument_type(declaration.kind)}
            how["action"] = "extend" if declaration.is_repeated else "store"
        group.add_argument(flag_of(name), help=declaration.help, **how)


def argument_type(kind: Kind) -> Callable[[str], Any]:
    """A bad value is a mistake on the command line, which argparse reports with the usage."""

    def convert(text: str) -> Any:
        try:
            return kind.parse(text, "")
        except TinyArenaError as error:
            raise argparse.ArgumentTypeError(str(error).lstrip()) from None

    return convert


def build_keywords(arguments: argparse.Namespace) -> dict[str, Any]:
    names = BuildOptions.declarations()
    return {name: value for name, value in vars(arguments).items() if name in names and value is not None}
