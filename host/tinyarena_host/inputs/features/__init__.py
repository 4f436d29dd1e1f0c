"""Features of sound in the words of librosa, torchaudio or TensorFlow: from a call's text to a `Recipe`."""

from .calls import PRESETS, is_call, read_call
from .recipe import Recipe

__all__ = ["PRESETS", "Recipe", "is_call", "read_call"]
