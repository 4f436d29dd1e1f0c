"""The boards, and the memory that the host shares with each."""

from dataclasses import dataclass, replace

# Memory that survives a reset, as offsets from a board's `flash_base`. The filesystem comes first.
ROMFS_OFFSET = 2 << 20
ROMFS_BYTES = 1 << 20
CONTROL_OFFSET = 3 << 20  # board.c's control_t
CHANGES_OFFSET = CONTROL_OFFSET + 12
MAILBOX_OFFSET = 4 << 20
MAILBOX_BYTES = 1 << 20
MOST_HEAP_KIB = 896


@dataclass(frozen=True)
class Spec:
    arch: str | None  # of the native code that it runs
    flash_base: int
    flash_kib: int = 2048
    has_romfs: bool = False
    # For the qemu port: the port's board that it starts from, QEMU's command, and flags for the compiler.
    base_board: str = ""
    qemu: str = ""
    flags: str = ""

    def defines(self) -> str:
        """The addresses, as flags for board.c."""
        return (
            f"-DFLASH_BASE={self.flash_base:#x} -DROMFS_OFFSET={ROMFS_OFFSET} -DROMFS_BYTES={ROMFS_BYTES}"
            f" -DCONTROL_OFFSET={CONTROL_OFFSET} -DMAILBOX_OFFSET={MAILBOX_OFFSET} -DMAILBOX_BYTES={MAILBOX_BYTES}"
        )


_M0 = Spec(
    "armv6m",
    0x20100000,
    has_romfs=True,
    base_board="MICROBIT",
    qemu="qemu-system-arm -M microbit -global nrf51-soc.flash-size=1048576 -global nrf51-soc.sram-size=8388608",
    flags="-Wl,--wrap=uart_tx_strn",
)
_M4 = Spec(
    "armv7emsp",
    0x21000000,
    has_romfs=True,
    base_board="MPS2_AN385",
    qemu="qemu-system-arm -M mps2-an386",
    flags="-mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -mfloat-abi=hard",
)
_RV32 = Spec(
    "rv32imc", 0x81000000, has_romfs=True, base_board="VIRT_RV32", qemu="qemu-system-riscv32 -M virt -bios none"
)

SPECS = {
    "m0": _M0,
    "m4": _M4,
    # It reports armv7emdp, as the alif and STM32N6 ports do, and leaves the vector unit to tinyarena.
    "m55": replace(
        _M4,
        arch="helium",
        flash_base=0x60000000,
        qemu="qemu-system-arm -M mps3-an547",
        flags="-mcpu=cortex-m7 -mfpu=fpv5-d16 -mfloat-abi=hard -DQEMU_SOC_MPS3",
    ),
    "rv32": _RV32,
    "minimal": replace(_M4, arch=None, has_romfs=False, flags=_M4.flags + " -DBOARD_MINIMAL"),
    "old": replace(_M0, has_romfs=False),
    "pico": Spec("armv6m", 0x100A0000, flash_kib=1408),
    "xtensa": Spec("xtensawin", 0x20000000),
}
