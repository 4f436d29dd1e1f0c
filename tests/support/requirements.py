"""Skipping for a missing tool or board, which CI does not allow."""

import os
from importlib.util import find_spec

import pytest


def require(ok, reason):
    if ok:
        return
    if os.environ.get("CI"):
        pytest.fail(f"CI must have everything that the tests need: {reason}")
    pytest.skip(reason, allow_module_level=True)


def require_tensorflow():
    require(find_spec("tensorflow") or "TINYARENA_TENSORFLOW_PYTHON" in os.environ, "needs the extra `keras`")
