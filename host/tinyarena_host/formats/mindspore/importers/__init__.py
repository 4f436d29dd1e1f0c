"""One module for each family of MindSpore operators. Importing them fills the registry."""

from . import arithmetic, conversion, layers, movement, recurrent
from .registry import IMPORTERS

__all__ = ["IMPORTERS", "arithmetic", "conversion", "layers", "movement", "recurrent"]
