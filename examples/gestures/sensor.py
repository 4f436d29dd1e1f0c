"""Reads an MPU-6050 accelerometer, for `tinyarena record` and `tinyarena run --sensor`."""

import struct
import sys

from machine import I2C

COLUMNS = "ax", "ay", "az"

i2c = I2C(1 if sys.platform == "pyboard" else 0)
for register, value in ((0x6B, 1), (0x1A, 4), (0x1C, 8)):  # wake up, filter at 21 Hz, a range of 4 g
    i2c.writeto_mem(0x68, register, bytes([value]))


def read():
    return [counts / 8192 for counts in struct.unpack(">3h", i2c.readfrom_mem(0x68, 0x3B, 6))]
