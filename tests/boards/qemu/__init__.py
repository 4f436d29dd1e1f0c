"""MicroPython's qemu port, with what a real board adds to it, on QEMU's Arm and RISC-V machines."""
