"""Which function translates which TensorFlow operator."""

from ...translate.registry import Registry

IMPORTERS = Registry()
imports = IMPORTERS.register
