"""Which function translates which MindSpore operator."""

from ...translate.registry import Registry

IMPORTERS = Registry()
imports = IMPORTERS.register
