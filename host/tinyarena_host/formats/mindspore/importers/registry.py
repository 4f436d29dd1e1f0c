"""Which function translates which MindSpore operator."""

from ...translate.registry import Registry

# An importer takes an `Expander`, the `Node` and then each input tensor, and returns the output or outputs.
IMPORTERS = Registry()
imports = IMPORTERS.register
