"""The motion window, against windows cut and quantised by numpy."""

import io
from array import array

import numpy as np
import pytest

from tests.support.sensor_models import BOARD_ARCHS, echo_build, quantised
from tinyarena import ArenaError, Model, motion
from tinyarena.motion import Window
from tinyarena_host import native
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.compiler.simulator import simulate

TYPES = [("int8", 0.03, -7), ("uint8", 0.02, 131), ("int16", 1e-4, 0), ("float32", None, 0)]
MEAN, STD = np.float32([0.1, -0.2, 1.0]), np.float32([0.5, 2.0, 0.25])


def open_on(build, engine):
    if engine == "python":
        return simulate(build, "python")
    return Model(io.BytesIO(build.image(["host-checked"])), "ram", "native", native.host_loader(checked=True))


def drain(window, model):
    found = []
    while window.load():
        found.append(bytes(model.inputs[0].data))
    return found


def expected_windows(readings, length, hop, kind):
    elements = quantised((readings.astype(np.float32) - MEAN) / STD, *kind)
    return [elements[start : start + length] for start in range(0, len(readings) - length + 1, hop)]


@pytest.mark.parametrize("engine", ["python", "checked"])
@pytest.mark.parametrize("kind", TYPES, ids=lambda kind: kind[0])
@pytest.mark.parametrize("hop", [1, 3, 7, 19])
def test_each_hop_gives_a_normalised_window(engine, kind, hop):
    model = open_on(echo_build((1, 7, 3), *kind, hop=hop, mean=MEAN, std=STD), engine)
    readings = np.random.default_rng(hop).normal(0, 1.5, (60, 3))
    window, found = Window(model, backlog=2), []
    for index, reading in enumerate(readings):
        window.add([reading.tolist(), tuple(reading), array("f", reading), array("d", reading), reading][index % 5])
        found += drain(window, model)
    assert found == [each.tobytes() for each in expected_windows(readings, 7, hop, kind)]
    assert window.missed == 0


@pytest.mark.parametrize("byteorder", ["little", "big"])
def test_blocks_of_any_size_give_the_same_windows(byteorder):
    random = np.random.default_rng(1)
    counts = random.integers(-32768, 32768, (200, 3))
    unit = np.float32([1 / 16384, 1 / 8192, 1 / 30000])
    model = open_on(echo_build((1, 10, 3), *TYPES[0], hop=4, mean=MEAN, std=STD), "checked")
    window, found = Window(model, byteorder=byteorder, unit=unit), []
    for index, part in enumerate(np.split(counts, np.sort(random.integers(0, 200, 12)))):
        data = part.astype("<i2" if byteorder == "little" else ">i2").tobytes()
        if index % 4 == 3:
            window.extend(bytearray(data) + bytes(7), len(part))
        else:
            window.extend([data, array("h", data), memoryview(b"?" + data)[1:]][index % 4])
        found += drain(window, model)
    assert found == [each.tobytes() for each in expected_windows(counts.astype(np.float32) * unit, 10, 4, TYPES[0])]


def test_halves_round_away_from_zero_and_extremes_saturate():
    model = open_on(echo_build((1, 10, 1), "int8", 0.5, 3), "checked")
    window = Window(model)
    for value in (0.25, -0.25, 0.75, -0.75, 0.2499, 1e30, -1e30, float("inf"), float("nan"), 2):
        window.add(value)
    assert window.load()
    assert list(model.inputs[0]) == [4, 2, 5, 1, 3, 127, -128, 127, 3, 7]


@pytest.mark.parametrize("shape, planar", [((1, 3, 5), True), ((1, 15), False), ((1, 5, 3, 1), False)])
def test_the_options_tell_the_channels_of_other_layouts(shape, planar):
    model = open_on(echo_build(shape, columns="x,y,z"), "python")
    readings = np.arange(15, dtype=np.float32).reshape(5, 3)
    window = Window(model)
    for reading in readings:
        window.add(reading)
    assert drain(window, model) == [(readings.T if planar else readings).tobytes()]


@pytest.mark.parametrize("hop", [1, 2, 5, 11])
def test_a_slow_reader_loses_the_oldest_windows_and_is_told(hop, monkeypatch):
    monkeypatch.setattr(motion, "_LONGEST_PERIOD", 100)  # so that the counters wrap many times
    model = open_on(echo_build((1, 4, 1), "int16", 1.0, hop=hop), "checked")
    window, random = Window(model, backlog=3), np.random.default_rng(hop)
    added, starts, wanted = 0, [], []
    for count in random.integers(1, 16, 150).tolist():
        window.extend(array("h", range(added, added + count)))
        wanted += [start for start in range(0, added + count - 3, hop) if start >= max(added - 3, added + count - 7)]
        added += count
        for data in drain(window, model):
            starts.append(array("h", data)[0])
            assert list(array("h", data)) == list(range(starts[-1], starts[-1] + 4))
    assert starts == wanted
    assert window.missed == len(range(0, added - 3, hop)) - len(starts)


def test_sampling_goes_on_during_an_inference_but_loading_does_not():
    model = open_on(echo_build((1, 2, 1), hop=2), "python")
    window = Window(model)
    model._flight[0] = object()
    window.add(1)
    window.add(2)
    with pytest.raises(RuntimeError, match="under way"):
        window.load()
    model.reset()
    assert drain(window, model) == [array("f", [1, 2]).tobytes()]
    model.close()
    with pytest.raises(ValueError, match="closed"):
        window.load()


def test_clear_starts_a_new_window():
    model = open_on(echo_build((1, 3, 1), hop=1), "python")
    window = Window(model)
    window.extend(array("h", [1, 2, 3, 4]))
    window.clear()
    window.extend(array("h", [5, 6]))
    assert not window.load()
    window.add(7)
    assert drain(window, model) == [array("f", [5, 6, 7]).tobytes()]


@pytest.mark.parametrize(
    "action, error, message",
    [
        (lambda model: Window(model).add((1, 2)), ValueError, "3 values, not 2"),
        (lambda model: Window(model).extend(bytes(8)), ValueError, "6 bytes, but the block has 8"),
        (lambda model: Window(model).extend(bytes(12), 3), ValueError, "room for 2 readings"),
        (lambda model: Window(model).extend(bytes(12), -1), ValueError, "room for 2 readings"),
        (lambda model: Window(model).extend(array("f", [1, 2, 3])), TypeError, "int16"),
        (lambda model: Window(model).extend(array("i", [1, 2, 3])), TypeError, "int16"),
        (lambda model: Window(model).extend([1, 2, 3]), TypeError, ""),
        (lambda model: Window(model, unit=(1, 2)), ValueError, "one number, or 3"),
        (lambda model: Window(model, byteorder="BE"), ValueError, "'little' or 'big'"),
        (lambda model: Window(model, backlog=-1), ValueError, "at least 0"),
        (lambda model: Window(open_on(echo_build((1, 4, 4, 3)), "python")), ArenaError, "no window of readings"),
    ],
)
def test_misuse_is_refused(action, error, message):
    with pytest.raises(error, match=message or None):
        action(open_on(echo_build((1, 4, 3)), "python"))


ON_BOARD = """
import micropython
from array import array
from tinyarena import Model
from tinyarena.motion import Window

def feed(model, window, fifo, readings, spare, results):
    data = model.inputs[0].data
    window.extend(fifo)
    for reading in readings:
        window.add(reading)
    window.extend(fifo, 2)
    window.add(spare)
    at = 0
    while window.load():
        for byte in range(len(data)):
            results[at + byte] = data[byte]
        at += len(data)
        model.invoke()
    return at

def check(name, fifo, readings, spare, locked):
    model = Model(name)
    window = Window(model, byteorder="big", unit=1 / 4096)
    results = bytearray(2000)
    feed(model, window, fifo, readings, spare, results)
    window.clear()
    if locked:
        micropython.heap_lock()
    size = feed(model, window, fifo, readings, spare, results)
    if locked:
        micropython.heap_unlock()
    return model.engine, bytes(results[:size])
"""


@pytest.mark.parametrize("name", [*BOARD_ARCHS, "minimal"])
def test_a_board_gives_the_same_bytes_and_allocates_nothing(get_board, name):
    random = np.random.default_rng(2)
    counts = random.integers(-9000, 9000, (9, 3))
    readings = random.integers(-300, 300, (4, 3)) / 128  # exact in any board's floats
    stream = np.concatenate([counts / 4096, readings, counts[:2] / 4096, [[0.5, -0.25, 2]]])
    archs = [BOARD_ARCHS[name]] if name in BOARD_ARCHS else []
    board = get_board(name)
    builds = {kind: echo_build((1, 6, 3), *kind, hop=5, mean=MEAN, std=STD) for kind in TYPES}
    board.put_files({kind[0]: arena_of(build, archs) for kind, build in builds.items()})
    board.run(ON_BOARD)
    fifo = counts.astype(">i2").tobytes()
    for kind, wrapped in zip(
        TYPES, ["{}", "array('h', {})", "memoryview(b'?' + {})[1:]", "bytearray({})"], strict=True
    ):
        arguments = f"{wrapped.format(fifo)}, {readings.tolist()}, array('f', [0.5, -0.25, 2]), {bool(archs)}"
        wanted = b"".join(each.tobytes() for each in expected_windows(stream, 6, 5, kind))
        assert board.value(f"check({kind[0]!r}, {arguments})") == ("native" if archs else "python", wanted)
