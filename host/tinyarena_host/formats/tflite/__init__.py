"""The reader for TFLite and for Circle, its fork. schemas/tflite.md describes the fields that it reads."""

from .model import read_tflite

__all__ = ["read_tflite"]
