"""A Cortex-M with Helium's integer instructions and an FPU."""

from __future__ import annotations

from tinyarena.native import HELIUM

from ...emulators.loader import EmulatedLoader
from ...llvm.machine import Machine
from ...target import CycleRule
from ..arm.cpus import COMMON, Dsp
from .emulator import MPS3, HeliumLoader


class Helium(Dsp):
    """It runs the M4's variants where its own decline."""

    def loader(self) -> EmulatedLoader:
        return HeliumLoader(self.name, self.arch, MPS3)


TARGETS = (
    Helium(
        name="helium",
        arch=HELIUM,
        core="M55",
        machine=Machine("thumbv8.1m.main-none-eabi", "cortex-m55", "-mve.fp"),
        has_unaligned_words=True,
        has_high_multiply=True,
        has_fpu=True,
        cycle_rule=CycleRule(lambda name, operands: 0, taken_branch=0),  # QEMU's log does not name the instructions
        **COMMON,
    ),
)
