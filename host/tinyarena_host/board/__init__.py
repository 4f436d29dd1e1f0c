"""Talking to MicroPython boards over a serial port."""
