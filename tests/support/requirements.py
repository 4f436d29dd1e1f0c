"""Skipping for a missing tool or board, which CI does not allow."""

import os

import pytest


def require(ok, reason):
    if ok:
        return
    if os.environ.get("CI"):
        pytest.fail(f"CI must have everything that the tests need: {reason}")
    pytest.skip(reason, allow_module_level=True)
