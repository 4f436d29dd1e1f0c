"""Floats, int16, uint8 and the layers beyond plain int8 convolutions, counted in Unicorn on random inputs."""

from collections.abc import Sequence

from .cycles import random_profile
from .models import build_of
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


def products_table(names: Sequence[str]) -> None:
    """Its models are its own."""
    rows = []
    for (name, board), most in PRODUCT_TARGETS.items():
        build = build_of(name)
        profile, products = random_profile(build, board), sum(step.macs for step in build.layout.program.steps)
        rows.append([name, board, *(f"{count / products:.2f}" for count in (profile.instructions, profile.cycles))])
        check(f"{name}'s instructions for a product on the {board}", profile.instructions / products, most)
    table("For each product, over the whole model", ["Model", "CPU", "Instructions", "Estimated cycles"], rows)
