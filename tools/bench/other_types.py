"""Floats, int16, uint8 and the layers beyond plain int8 convolutions, counted in Unicorn on random inputs."""

import json
from collections.abc import Sequence
from pathlib import Path

from tinyarena_host.compiler import profiler
from tinyarena_host.compiler.build import Build
from tinyarena_host.inputs.data.random_inputs import random_samples
from tinyarena_host.project import pipeline

from .models import build_of
from .qemu import ARCHS
from .report import check, table

# The most instructions for a product.
PRODUCT_TARGETS = {
    ("conv_ds_cnn_int16x8", "m4"): 2.5,
    ("conv_ds_cnn_f32_buffer_offset", "m4"): 3.0,
    ("mlperf_ad_f32", "m4"): 2.2,
    ("mlperf_ad_f32", "m0"): 90,
    ("mobilenet_v1_025_128_uint8", "m4"): 2.0,
    ("mnist_lstm_int8", "m4"): 3.5,
}
SMALL_EXPORTS = Path(__file__).parents[2] / "tests" / "keras" / "models"
RELEASE_1_CYCLES = json.loads(Path(__file__).with_name("release1_cycles.json").read_text())
# These and the float models spent most of their time outside release 1's tuned kernels.
UNTUNED_INT8 = ("attention_int8", "unrolled_gru_int8", "unrolled_lstm_int8")
UNTUNED_TARGET = 0.6


def _profile(build: Build, board: str) -> profiler.Profile:
    return profiler.profile(build, ARCHS[board], [values[0] for values in random_samples(build.graph.inputs).inputs])


def products_table(names: Sequence[str]) -> None:
    """Its models are its own."""
    rows = []
    for (name, board), most in PRODUCT_TARGETS.items():
        build = build_of(name)
        profile, products = _profile(build, board), sum(step.macs for step in build.layout.program.steps)
        rows.append([name, board, *(f"{count / products:.2f}" for count in (profile.instructions, profile.cycles))])
        check(f"{name}'s instructions for a product on the {board}", profile.instructions / products, most)
    table("For each product, over the whole model", ["Model", "CPU", "Instructions", "Estimated cycles"], rows)


def small_exports_table(names: Sequence[str]) -> None:
    """Its models are its own."""
    rows = []
    for name, before in RELEASE_1_CYCLES.items():
        build = pipeline.prepare(SMALL_EXPORTS / f"{name}.tflite")
        rows.append([name])
        for board in ARCHS:
            cycles = _profile(build, board).cycles
            was_untuned = board == "m4" and (name.endswith("float32") or name in UNTUNED_INT8)
            share = cycles / before[board]
            rows[-1].append(f"{cycles:,} ({share:.2f})")
            check(f"{name}'s share of release 1's cycles on the {board}", share, UNTUNED_TARGET if was_untuned else 1)
    table("Estimated cycles of small Keras exports, and their share of release 1's", ["Model", *ARCHS], rows)
