"""One module for each family of TensorFlow operators. Importing them fills the registry."""

from . import arithmetic, audio, layers, lists, movement, quantisation, recurrent
from .registry import IMPORTERS

__all__ = ["IMPORTERS", "arithmetic", "audio", "layers", "lists", "movement", "quantisation", "recurrent"]
