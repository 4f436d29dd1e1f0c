"""Raises an alarm when a motor vibrates unusually. An MPU-6050's FIFO keeps sampling while the model runs."""

from machine import I2C

from tinyarena import Model
from tinyarena.motion import Window

model = Model("vibration.arena")
window = Window(model, byteorder="big", unit=1 / 8192)  # 8192 counts are 1 g
error, is_anomaly = model.outputs

i2c = I2C(0)  # add scl=Pin(...), sda=Pin(...) for other than the default pins
# Wake up, filter at 260 Hz, 500 readings a second, a range of 4 g, the accelerometer into the FIFO, clear and start it.
for register, value in ((0x6B, 1), (0x1A, 0), (0x19, 15), (0x1C, 8), (0x23, 8), (0x6A, 4), (0x6A, 0x40)):
    i2c.writeto_mem(0x68, register, bytes([value]))
while True:
    if readings := int.from_bytes(i2c.readfrom_mem(0x68, 0x72, 2), "big") // 6:
        window.extend(i2c.readfrom_mem(0x68, 0x74, 6 * readings))
    while window.load():
        model.invoke()
        print("ALARM" if is_anomaly[0] else "normal", error[0])
