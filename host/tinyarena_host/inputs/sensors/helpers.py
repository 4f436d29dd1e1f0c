"""Runs the device's helper functions on the host's data."""

from __future__ import annotations

import functools
import io
from collections.abc import Callable

from ... import native
from ...program.steps import Helper


@functools.cache
def host_helper(helper: Helper) -> Callable[..., int]:
    """The function as machine code for this computer. It needs no model, so it serves calibration too."""
    loader = native.host_loader()
    code = native.compile_helper(helper, loader.arch_name).code
    return loader.link(io.BytesIO(code), 0, len(code))
