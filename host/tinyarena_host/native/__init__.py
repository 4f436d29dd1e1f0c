"""The native engine: translates the device's kernels to machine code. docs/native-code.md describes it."""

from .sections import NativeSection, compile_helper, compile_model, ram_bytes, tuned_steps
from .targets import ARCHS, emulated_loader, find_board_target, find_target, host_loader

__all__ = [
    "ARCHS",
    "NativeSection",
    "compile_helper",
    "compile_model",
    "emulated_loader",
    "find_board_target",
    "find_target",
    "host_loader",
    "ram_bytes",
    "tuned_steps",
]
