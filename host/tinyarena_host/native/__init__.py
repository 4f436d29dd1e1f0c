"""The native engine: translates the device's kernels to machine code. docs/native-code.md describes it."""

from .loaders import emulated_loader, host_loader
from .sections import NativeSection, compile_helper, compile_model, ram_bytes, tuned_steps
from .targets import ARCHS, find_target

__all__ = [
    "ARCHS",
    "NativeSection",
    "compile_helper",
    "compile_model",
    "emulated_loader",
    "find_target",
    "host_loader",
    "ram_bytes",
    "tuned_steps",
]
