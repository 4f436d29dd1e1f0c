"""One module for each family of ONNX operators. Importing them fills the registry."""

import importlib
import pkgutil

from .registry import IMPORTERS

__all__ = ["IMPORTERS"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
