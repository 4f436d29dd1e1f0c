"""Says whether there is a person in each frame of frames.rgb565, with no camera. make_frames.py writes that file."""

from tinyarena import Model
from tinyarena.frames import Frames

frame = bytearray(160 * 120 * 2)  # the large buffer first, while the heap is in one piece
model = Model("person.arena")
frames = Frames(model, 160, 120, "rgb565be")
with open("frames.rgb565", "rb") as file:
    while file.readinto(frame):
        frames.load(frame)
        model.invoke()
        print(*model.top(1)[0])
