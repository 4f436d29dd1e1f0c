"""The ESP32 family's Xtensa cores."""
