"""32-bit RISC-V."""
