"""Moves the qemu port from the MPS2 to the MPS3, whose AN547 image has a Cortex-M55."""

_UART_IRQ = 33

# Each is a file, a pattern, and its replacement.
EDITS = [
    ("ports/qemu/uart.c", "0x40004000", "0x49303000"),
    (
        "ports/qemu/mcu/arm/mps2.ld",
        r"RAM : ORIGIN.*",
        "ITCM : ORIGIN = 0, LENGTH = 512K\nRAM : ORIGIN = 16M, LENGTH = 2M",
    ),
    ("ports/qemu/mcu/arm/mps2.ld", r"(_sidata = _etext;\s*} >) RAM", r"\1 ITCM"),
    ("ports/qemu/mcu/arm/startup.c", r"(\(uint32_t\)&board_uart_interrupt, ?){3}", rf"[16 + {_UART_IRQ}] = \1"),
    ("ports/qemu/boards/MPS2_AN385/mpconfigboard.mk", "Cortex-M3", "Cortex-M55"),
]
