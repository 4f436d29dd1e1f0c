"""Writes a graph as a TFLite file, for `--save-tflite`."""

from .writer import write_tflite

__all__ = ["write_tflite"]
