"""A Raspberry Pi Pico: its own firmware, with no source edited, on an emulated RP2040."""
