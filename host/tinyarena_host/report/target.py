"""A model on a named board, as plain data."""

from __future__ import annotations

from typing import Any

from ..compiler.boards import Fit
from ..compiler.footprint import LOADING_BYTES
from ..project.timing import time_on


def describe_fit(fit: Fit) -> dict[str, Any]:
    board, timing = fit.board, time_on(fit.build, fit.board, fit.weights)
    return {
        "name": board.name,
        "title": board.title,
        "mhz": board.mhz,
        "weights": fit.weights,
        "model_bytes": fit.model_bytes,
        "helper_bytes": fit.helper_bytes,
        "loading_bytes": LOADING_BYTES,
        "reserved_bytes": fit.reserved_bytes,
        "ram_bytes": fit.ram_bytes,
        "free_ram_bytes": board.heap,
        "flash_bytes": fit.flash_bytes,
        "free_flash_bytes": board.filesystem,
        "milliseconds": 1000 * timing.seconds,
        "is_rough": timing.is_rough,
    }
