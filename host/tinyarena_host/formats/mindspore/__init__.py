"""MindSpore Lite models (.ms)."""

from .reader import looks_like_mindspore, read_mindspore

__all__ = ["looks_like_mindspore", "read_mindspore"]
