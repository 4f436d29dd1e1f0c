"""`tinyarena build`."""

from __future__ import annotations

import argparse

from ..api.build import build
from ..native import ARCHS
from .common import show_notes
from .options import add_model_arguments, build_keywords

HELP = "write a model's arena file"


def configure(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("-o", "--output", metavar="X.arena", help="default: the model's name, in the current folder")
    parser.add_argument(
        "--arch", action="append", default=[], choices=ARCHS, help="add machine code for this CPU; may be repeated"
    )
    parser.add_argument("--bundle", metavar="DIR", help="write all that a board needs, to copy by hand")
    parser.add_argument("--save-tflite", metavar="X.tflite", help="also write the model, as quantised, as TFLite")


def execute(arguments: argparse.Namespace) -> None:
    result = build(
        arguments.model,
        arguments.output,
        arch=arguments.arch,
        bundle=arguments.bundle,
        save_tflite=arguments.save_tflite,
        **build_keywords(arguments),
    )
    show_notes(result.notes)
    code = f"machine code for {', '.join(arguments.arch)}" if arguments.arch else "no machine code (deploy adds it)"
    print(
        f"Wrote {result.path}: {result.arena_bytes:,} bytes, {result.tensor_ram_bytes:,} bytes of tensor RAM, {code}."
    )
