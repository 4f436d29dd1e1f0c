"""Readings with names beside them, in JSON, and in takes."""

import json

import numpy as np
import pytest

from tests.support.sensor_models import echo_build
from tinyarena_host import TinyArenaError
from tinyarena_host.inputs.data import load_samples

VALUES = [[0.125, -1.5, 9.81], [1234.5, 2.25, -0.75], [3, -4.125, 1.234], [-1e-05, 17, 2500.25]]


def rows(pattern):
    return "".join(pattern.format(*row, n=n, ms=20 * n + 1000) + "\n" for n, row in enumerate(VALUES))


def impulse(values=VALUES, names=("accX", "accY", "accZ")):
    sensors = [{"name": name, "units": "m/s2"} for name in names]
    return json.dumps(
        {"protected": {"ver": "v1"}, "payload": {"interval_ms": 16, "sensors": sensors, "values": values}}
    )


@pytest.fixture
def load(tmp_path):
    def load(text, name="a.txt", shape=(1, 2, 3), labelled=False, **options):
        (tmp_path / name).write_text(text)
        return load_samples(tmp_path / name, echo_build(shape, **options), labelled)

    return load


NAMED = rows("aX:{},aY:{},aZ:{}")
CAPTURES = {
    "commas": NAMED,
    "tabs": rows("Accel X: {}\tAccel Y: {}\tAccel Z: {}\t"),
    "spaces": rows("x:{} y:{} z:{}"),
    "wide spaces": rows("x = {}   y = {}   z = {}"),
    "bars": rows("X = {} | Y = {} | Z = {}"),
    "units": rows("Acceleration X: {}, Y: {}, Z: {} m/s^2"),
    "units on each": rows("x: {}g y: {}g z: {}g"),
    "numbered names": rows("ch1:{},ch2:{},ch3:{}"),
    "numbered words": rows("Sensor 1:{},Sensor 2:{},Sensor 3:{}"),
    "decimal commas": rows("x:{};y:{};z:{}").replace("-1e-05", "-0.00001").replace(".", ","),
    "monitor stamps": rows("12:00:0{n}.120 -> x:{},y:{},z:{}"),
    "other stamps": rows("[12:00:0{n}.120] x:{},y:{},z:{}"),
    "a tag": rows("IMU: x={} y={} z={}"),
    "time": rows("time:{ms},x:{},y:{},z:{}"),
    "bare time": rows("{ms},x:{},y:{},z:{}"),
    "one name": rows("acc: {},{},{}"),
    "a tuple": rows("Acceleration: ({}, {}, {})"),
    "a line for each": rows(">x:{}\n>y:{}\n>z:{}"),
    "dictionaries": rows("{{'x': {}, 'y': {}, 'z': {}}}"),
    "JSON lines": rows('{{"x": {}, "y": {}, "z": {}}}'),
    "start-up": "rst:0x1 (POWERON_RESET),boot:0x13\nSample rate = 119.00 Hz\n\n" + NAMED,
    "cut at both ends": "154,aZ:-0.04\n" + NAMED + "aX:1.0,aY",
    "a message": NAMED.replace("aX:3,", "Connected\naX:3,"),
    "another order": NAMED.replace("aX:3,aY:-4.125", "aY:-4.125,aX:3"),
    "labels": rows("x:{},y:{},z:{},label:wave"),
}


@pytest.mark.parametrize("name", CAPTURES)
def test_named_values(load, name):
    np.testing.assert_array_equal(load(CAPTURES[name]).inputs[0].reshape(4, 3), np.float32(VALUES))


@pytest.mark.parametrize("stamp", ["2024-03-01T12:00:0{n}", "Mar 1 12:0{n}", "Fri 12:0{n}"])
def test_a_clock_is_no_name(load, stamp):
    found = load("when,x,y,z\n" + rows(stamp + ",{},{},{}"))
    assert found.columns == tuple("xyz") and found.inputs[0].reshape(4, 3).tolist() == np.float32(VALUES).tolist()


def test_a_first_line_with_other_names_is_not_lost_in_silence(load):
    assert "line 1 holds no reading" in load(NAMED.replace("a", "b", 3)).notes[0]


JSON_FORMS = {
    "Edge Impulse": impulse(),
    "rows": json.dumps(VALUES, indent=1),
    "records": json.dumps([{"timestamp": n, "x": x, "y": y, "z": z} for n, (x, y, z) in enumerate(VALUES)]),
    "columns": json.dumps({"rate": 50, **dict(zip("xyz", zip(*VALUES, strict=True), strict=True))}),
    "pandas": json.dumps({"columns": [*"xyz"], "index": [0, 1, 2, 3], "data": VALUES}),
    "lines": rows('{{"x": {}, "y": {}, "z": {}}}'),
    "quoted": json.dumps([list(map(str, row)) for row in VALUES]),
}


@pytest.mark.parametrize("name", JSON_FORMS)
def test_json(load, name):
    np.testing.assert_array_equal(load(JSON_FORMS[name], "a.json").inputs[0].reshape(4, 3), np.float32(VALUES))


def test_json_has_named_columns_and_one_axis_needs_no_rows(load):
    assert load(impulse(), "a.txt", (1, 4, 1), columns="accY").inputs[0].ravel().tolist() == [-1.5, 2.25, -4.125, 17]
    assert load(impulse([1, 2], ["light"]), "a.json", (1, 2, 1)).inputs[0].ravel().tolist() == [1, 2]


REFUSED = [
    ("a.txt", NAMED.replace("aY:2.25,", ""), "line 2: aY is missing"),
    ("a.txt", NAMED.replace("2.25", ""), "line 2"),
    ("a.txt", NAMED.replace("2.25", "nan"), "line 2, column 'aY': 'nan' is not a number"),
    ("a.txt", NAMED.replace("2.25", "2.2.5"), "line 2"),
    ("a.txt", NAMED.replace("2.25", "2.25,7"), "line 2: a value has no name"),
    ("a.txt", NAMED.replace("-0.75\n", "-0.75"), "line 2"),
    ("a.txt", NAMED.replace("2.25", "0x1F"), "line 2"),
    ("a.json", impulse()[:-20], "not well-formed JSON"),
    ("a.json", impulse().replace("2.25", "null"), "reading 2, column 'accY': a value is missing"),
    ("a.json", impulse().replace("2.25", "NaN"), "reading 2, column 'accY': 'NaN' is not a number"),
    ("a.json", impulse().replace("2.25", "true"), "'true' is not a number"),
    ("a.json", impulse().replace("2.25, ", ""), "reading 2: it has 2 values, not 3"),
    ("a.json", impulse([]), "holds no readings"),
    ("a.json", '{"x": [1, 2], "x": [3, 4]}', "'x' twice"),
    ("a.json", "[" * 100_000, "nested too deeply"),
    ("a.json", " " * (32 << 20) + "[]", "limit of 33,554,432 bytes"),
    ("a.cbor", "x", "is CBOR"),
]


@pytest.mark.parametrize(("name", "text", "cause"), REFUSED, ids=range(len(REFUSED)))
def test_what_is_unclear_is_refused(load, name, text, cause):
    with pytest.raises(TinyArenaError, match=cause):
        load(text, name)


@pytest.mark.parametrize("gap", ["", ",", "-,-", "-----", " \n\n", "x,y", "\n# next take"])
@pytest.mark.parametrize(("row", "end"), [("{},0", "\n"), ("{},0", "\n\n"), ("x:{},y:0", "\n")])
def test_no_window_crosses_a_gap(load, gap, row, end):
    takes = ["".join(row.format(value) + end for value in take) for take in ([1, 2, 3], [4], [5, 6])]
    text = "x,y\n" + (gap + "\n").join(takes)
    found = load(text, shape=(1, 2, 2), hop=1, takes=True)
    assert found.inputs[0][:, 0, :, 0].tolist() == [[1, 2], [2, 3], [5, 6]]
    assert [each.count for each in found.recordings] == [2, 1] and "shorter than a window" in found.notes[-1]
    joined = load(text, shape=(1, 2, 2), hop=1)
    assert len(joined) == 5 and "--takes" in joined.notes[-1]


def test_an_empty_line_after_every_row_is_no_gap(load):
    assert not load(rows("{},{},{}\n")).notes and len(load(rows("{},{},{}\n"), takes=True)) == 2
