"""Watches the motor in recording.csv, with no sensor."""

from tinyarena import Model
from tinyarena.motion import Window

model = Model("vibration.arena")
window = Window(model)
error, is_anomaly = model.outputs
with open("recording.csv") as recording:
    recording.readline()  # ax,ay,az,label
    for line in recording:
        window.add([float(value) for value in line.split(",")[:3]])
        if window.load():
            model.invoke()
            print("ALARM" if is_anomaly[0] else "normal", error[0])
