"""What the sensor helpers cost on the emulated boards. `pytest -s` prints the figures of docs/sensors.md."""

from tests.support.sensor_models import BOARD_ARCHS, echo_build
from tinyarena_host.compiler.export import arena_of

MEASURE = """
import gc, time
from tinyarena import Model

def heap():
    gc.collect()
    return gc.mem_alloc()

def instructions(action, argument, repeats):
    start = time.ticks_us()
    for _ in range(repeats):
        action(argument)
    return time.ticks_diff(time.ticks_us(), start) * 1000 // repeats

def motion():
    model = Model("motion.arena")
    before = heap()
    from tinyarena.motion import Window
    window = Window(model)
    size = heap() - before
    return size, instructions(window.add, (0.1, 0.2, 0.3), 100), instructions(window.extend, bytes(600), 10)

def frames():
    model = Model("frames.arena")
    before = heap()
    from tinyarena.frames import Frames
    frames = Frames(model, 160, 120, "rgb565be")
    size = heap() - before
    colour = instructions(frames.load, bytes(160 * 120 * 2), 1)
    return size, colour, instructions(Frames(model, 96, 96, "grey").load, bytes(96 * 96), 1)
"""


def test_the_helpers_run_at_the_speed_of_machine_code(each_board):
    archs = [BOARD_ARCHS[each_board.name]]
    shapes = {"motion.arena": (1, 50, 3), "frames.arena": (1, 96, 96, 1)}
    each_board.put_files({name: arena_of(echo_build(shape, "int8", 0.02), archs) for name, shape in shapes.items()})
    each_board.run(MEASURE)
    window_bytes, reading, block = each_board.value("motion()")
    each_board.reset()
    each_board.run(MEASURE)
    frames_bytes, colour, grey = each_board.value("frames()")
    print(f"\n{each_board.name}: {window_bytes=} {reading=} {block=} {frames_bytes=} {colour=} {grey=}")
    assert max(window_bytes, frames_bytes) < 16_000
    assert reading < 30_000 and block < 500_000
    assert colour < 5_000_000 and grey < 1_000_000
