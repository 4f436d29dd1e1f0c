"""Names gestures from an MPU-6050 accelerometer. The sensor's FIFO keeps sampling while the model runs."""

import sys
import time

from machine import I2C

from tinyarena import Model
from tinyarena.motion import Window

ADDRESS = 0x68
i2c = I2C(1 if sys.platform == "pyboard" else 0)  # add scl=Pin(...), sda=Pin(...) for other than the default pins
# Wake up, filter at 21 Hz, 50 readings a second, a range of 4 g, the accelerometer into the FIFO, clear and start it.
for register, value in ((0x6B, 1), (0x1A, 4), (0x19, 19), (0x1C, 8), (0x23, 8), (0x6A, 4), (0x6A, 0x40)):
    i2c.writeto_mem(ADDRESS, register, bytes([value]))

model = Model("gestures.arena")
window = Window(model, byteorder="big", unit=1 / 8192)  # 8192 counts are 1 g
while True:
    waiting = int.from_bytes(i2c.readfrom_mem(ADDRESS, 0x72, 2), "big")
    if waiting >= 6:
        window.extend(i2c.readfrom_mem(ADDRESS, 0x74, waiting - waiting % 6))
    while window.load():
        model.invoke()
        print(*model.top(1)[0])
    time.sleep_ms(100)
