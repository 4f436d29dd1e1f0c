"""Names the gestures in recording.csv, with no sensor."""

from tinyarena import Model
from tinyarena.motion import Window

model = Model("gestures.arena")
window = Window(model)
with open("recording.csv") as recording:
    recording.readline()  # time_ms,ax,ay,az,label
    for line in recording:
        window.add([float(value) for value in line.split(",")[1:4]])
        if window.load():
            model.invoke()
            print(*model.top(1)[0])
