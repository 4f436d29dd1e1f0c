"""The translator's front half: from the kernel subset of Python to the intermediate form."""

from .source import SubsetError
from .translator import Translator

__all__ = ["SubsetError", "Translator"]
