"""MicroPython for the windowed Xtensa ABI of the ESP32, as a program for qemu-xtensa. It is not ESP-IDF."""
