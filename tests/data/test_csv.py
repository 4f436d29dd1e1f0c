"""CSV and label files as people save them."""

import numpy as np
import pytest

from tests.support.sensor_models import echo_build, quantised
from tinyarena.motion import Window
from tinyarena_host import TinyArenaError
from tinyarena_host.compiler.simulator import simulate
from tinyarena_host.inputs.data import load_samples, read_labels

VALUES = [[0.125, -1.5, 9.81], [1234.5, 2.25, -0.75], [3, -4.125, 1.234], [-0.001, 17, 2500.25]]
CLEAN = "0.125,-1.5,9.81\n1234.5,2.25,-0.75\n3,-4.125,1.234\n-0.001,17,2500.25\n"
HEADED = "ax,ay,az\n" + CLEAN
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def each_line(pattern, text=CLEAN):
    return "".join(pattern.format(line, n=n, ms=20 * n + 1000) + "\n" for n, line in enumerate(text.splitlines()))


@pytest.fixture
def load(tmp_path):
    def load(content, shape=(1, 2, 3), *kind, labelled=False, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_samples(path, echo_build(shape, *kind, **options), labelled)

    return load


ORDINARY = {
    "clean": CLEAN,
    "header": HEADED,
    "byte-order mark": "\ufeff" + CLEAN,
    "UTF-16": HEADED.replace(",", "\t").encode("utf-16"),
    "Windows-1252": ("ax (m/s²),ay (m/s²),az (m/s²)\n" + CLEAN).encode("cp1252"),
    "CRLF": HEADED.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "doubled CR": CLEAN.replace("\n", "\r\r\n"),
    "no last newline": CLEAN.strip(),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "decimal commas and a title": "Messung 1, Lauf 2\nax;ay;az\n" + GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "quoted decimal commas": each_line('"{}"', GERMAN.replace(";", '","')),
    "thousands points": GERMAN.replace("1234", "1.234").replace("2500", "2.500"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands spaces": GERMAN.replace("1234", "1\u202f234"),
    "tabs": HEADED.replace(",", "\t"),
    "aligned by spaces": each_line("  {}", HEADED.replace(",", "   ")),
    "spaces after commas": HEADED.replace(",", ", "),
    "typeset minus": CLEAN.replace("-", "\u2212"),
    "exponents": CLEAN.replace("-0.001", "-1.0E-03"),
    "title": "Wrist, 50 Hz\n\n" + HEADED,
    "title and no header": "Recording 3\n" + CLEAN,
    "padded title": "Recording 3,,\n,,\n" + HEADED,
    "settings": "Device,MPU6050\nRate,50\n2024\n" + HEADED,
    "settings and no header": "Rate,50\n" + CLEAN,
    "units": "ax,ay,az\ng,g,g\n" + CLEAN,
    "Excel's hint": "sep=;\n" + GERMAN,
    "empty rows": "\n" + HEADED.replace("\n", "\n\n") + ",,\n  \n",
    "trailing commas": each_line("{},", HEADED),
    "comments": "# rate 50\n# ax,ay,az\n" + CLEAN + "# 4 rows\n",
    "repeated header": HEADED.replace("\n3,", "\nax,ay,az\n3,"),
    "printed tuples": each_line("({})", CLEAN.replace(",", ", ")),
    "serial monitor": each_line("12:00:0{n}.120 -> \x1b[0m{}"),
    "timestamp": "Time (ms),ax,ay,az\n" + each_line("{ms},{}"),
    "timestamp last": "ax,ay,az,timestamp\n" + each_line("{},{ms}"),
    "timestamp t": "t,ax,ay,az\n" + each_line("0.0{n},{}"),
    "timestamp with no name": each_line("{ms},{}"),
    "date and time": each_line("2024-03-01 12:00:0{n},{}"),
    "date and tabs": each_line("1 Mar 2024 12:00:0{n}\t{}", CLEAN.replace(",", "\t")),
    "pandas": ",0,1,2\n" + each_line("{n},{}"),
    "pandas without index": "0,1,2\n" + CLEAN,
    "row numbers": "#,ax,ay,az\n" + each_line("{n},{}"),
    "labels": "ax,ay,az,label\n" + each_line("{},7"),
    "labels with no name": each_line('"wave, fast",{}'),
    "total": "time,ax,ay,az\n" + each_line("{ms},{}") + "Total,1237.6,13.6,2510.5\n",
    "closing remark": HEADED + "End of log\n",
}


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_file_reads_as_a_clean_one(load, name):
    np.testing.assert_array_equal(load(ORDINARY[name]).inputs[0], np.float32(VALUES).reshape(2, 1, 2, 3))


REFUSED = [
    (CLEAN.replace("0.125", "abc"), "line 1, column 1: 'abc' is not a number"),
    ("nan,nan,nan\n" + CLEAN, "line 1, column 1: 'nan' is not a number"),
    (HEADED.replace("2.25", "#DIV/0!"), "line 3, column 'ay': '#DIV/0!'"),
    (HEADED.replace("1234.5", "#N/A"), "line 3, column 'ax': '#N/A'"),
    (HEADED.replace("2.25", ""), "line 3, column 'ay': a value is missing"),
    (HEADED.replace("2.25", "1e60"), "too large"),
    (CLEAN + "1,2\n", "line 5, column 3: a value is missing"),
    ("5,9.8\n" + CLEAN, "line 1, column 3: a value is missing"),
    (CLEAN.replace("2.25", "2,25"), "line 2: it has 4 values where the other rows have 3"),
    (CLEAN.replace("\n3,", "\nsensor restarted\n3,"), "line 3, column 1: 'sensor restarted'"),
    (CLEAN.replace("\n1234", '\n"1234'), "quotation mark on line 2"),
    ("16.384;-512;1.024\n7;8;9\n", "16.384 could have a decimal mark or a thousands mark"),
    ('"16,384",-512,3\n7,8,9\n', "16,384 could have a decimal mark or a thousands mark"),
    ("ax,ay,az,gx\n" + each_line("{},{ms}"), r"4 columns of values \('ax', 'ay', 'az', 'gx'\).*--columns"),
    (each_line("{},5.5"), "4 columns of values"),
    ("time,ax,ay\n" + CLEAN, "2 columns of values"),
    ("1,2,3\n", "only 1 readings, but .* takes 2"),
    ("ax,ay,az\n", "no rows of numbers"),
    ("", "is empty"),
    (b"1,2\n\0\1\2", "line 2 has the control character 0"),
]


@pytest.mark.parametrize("content, message", REFUSED, ids=[message[:24] for _, message in REFUSED])
def test_what_is_unclear_is_refused_with_its_cause(load, content, message):
    with pytest.raises(TinyArenaError, match=message):
        load(content)


@pytest.mark.parametrize(
    "content, note",
    [
        (each_line("{ms},{}"), "column 1 was taken for a timestamp"),
        ("az,ay,ax\n" + CLEAN, "read in the order 'az', 'ay', 'ax'"),
        (each_line("{ms},{}", "1,2\n" * 12), "column 1 rises like a timestamp"),
        (HEADED + "End of log\n", "line 6 is a footer"),
    ],
)
def test_what_is_inferred_is_said(load, content, note):
    (found,) = load(content).notes
    assert note in found


def test_whole_numbers_are_not_taken_for_a_header_or_a_clock(load):
    assert load("0,1,2\n3,4,5\n").inputs[0].ravel().tolist() == [0, 1, 2, 3, 4, 5]
    assert load("t,h,p\n21,40,1000\n20,41,999\n").inputs[0].ravel().tolist() == [21, 40, 1000, 20, 41, 999]


@pytest.mark.parametrize(
    "content", ["1.5\n-2\n3\n", "level\n1,5\n-2,0\n3,0\n", "t;level\n0;1,5\n1;-2\n2;3\n", "1,5\n-2\n3,0\n"]
)
def test_one_column(load, content):
    assert load(content, (1, 3, 1)).inputs[0].ravel().tolist() == [1.5, -2, 3]


@pytest.mark.parametrize("stem", ["t", "time_", "sample ", "x"])
def test_numbered_names_are_no_timestamps(load, stem):
    header = "Unnamed: 0," + ",".join(f"{stem}{index}" for index in range(6))
    assert load(header + "\n0,1,2,3,4,5,6\n").inputs[0].ravel().tolist() == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("columns", ["az,ax,ay", "AZ, ax, Ay", "4,2,3", [4, 2, 3]])
def test_columns_are_chosen_by_name_or_number(load, columns):
    content = "t,ax (g),ay (g),az (g),temperature\n" + each_line("{n},{},21.5")
    np.testing.assert_array_equal(
        load(content, columns=columns).inputs[0].reshape(4, 3), np.float32(VALUES)[:, [2, 0, 1]]
    )


@pytest.mark.parametrize(
    "columns, message", [("ax,ay,gz", "no column 'gz', only 'ax', 'ay', 'az'"), ("0,1,2", "numbers from 1 to 3")]
)
def test_a_missing_column_is_named(load, columns, message):
    with pytest.raises(TinyArenaError, match=message):
        load(HEADED, columns=columns)


def test_a_row_may_be_a_whole_sample(load):
    found = load("1,2,3,4,5,6\n7,8,9,10,11,12\n", mean=(1, 2, 3), std=2).inputs[0]
    assert found.tolist() == [[[[0, 0, 0], [1.5, 1.5, 1.5]]], [[[3, 3, 3], [4.5, 4.5, 4.5]]]]
    found = load("1,2,3,4,5,6\n", (1, 3, 2), mean=(1, 3, 5)).inputs[0]
    assert found.tolist() == [[[[0, 1], [0, 1], [0, 1]]]]


@pytest.mark.parametrize("shape", [(1, 8, 3), (1, 3, 8), (1, 24), (1, 8, 3, 1)])
def test_a_recording_gives_the_devices_windows(load, shape):
    readings = np.random.default_rng(0).normal(size=(30, 3)).round(4)
    options = {"hop": 5, "mean": (0.1, 0.2, 0.3), "std": 0.7}
    found = load("\n".join(",".join(map(str, row)) for row in readings), shape, "int8", 0.04, 5, **options).inputs[0]
    model = simulate(echo_build(shape, "int8", 0.04, 5, **options), "python")
    window, wanted = Window(model), []
    for reading in readings:
        window.add(reading)
        if window.load():
            wanted.append(bytes(model.inputs[0].data))
    assert [sample.tobytes() for sample in found] == wanted and len(wanted) == 5


def test_values_are_real_numbers_and_clipping_is_reported(load):
    samples = load(CLEAN, (1, 4, 3), "int8", 0.1, -3)
    np.testing.assert_array_equal(samples.inputs[0][0, 0], quantised(VALUES, "int8", 0.1, -3))
    assert "25% of the values" in samples.notes[0]


def test_token_numbers_stay_exact(load):
    assert load("16777217,2\n", (1, 2), "int32").inputs[0].tolist() == [[[16777217, 2]]]
    with pytest.raises(TinyArenaError, match="holds 1.5"):
        load("1.5,2\n", (1, 2), "int32")


def test_no_labelled_window_has_two_labels(load):
    content = "x,label\n" + "".join(f"{at},{label}\n" for at, label in enumerate("aaabccc"))
    samples = load(content, (1, 2, 1), labelled=True, hop=1)
    assert samples.inputs[0].reshape(-1, 2).tolist() == [[0, 1], [1, 2], [4, 5], [5, 6]]
    assert samples.labels == list("aacc") and "shorter than a window" in samples.notes[0]
    assert len(load(content, (1, 2, 1), hop=1)) == 6


@pytest.mark.parametrize("pattern", ["{1},{0}", "{0},{1}"])
def test_class_numbers_need_no_header(load, pattern):
    content = "\n".join(pattern.format(*pair) for pair in zip(CLEAN.split(), "2012", strict=True))
    samples = load(content, (1, 3), labelled=True)
    assert samples.labels == list("2012") and samples.inputs[0].reshape(4, 3).tolist() == np.float32(VALUES).tolist()


@pytest.mark.parametrize(
    "content",
    ["café\nno, thanks\n3".encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")]
    + [
        text.encode()
        for text in ("café \r\nno, thanks\r\n3\r\n\r\n", "café\r\rno, thanks\r3", "0 café\n1 no, thanks\n2 3\n")
    ],
)
def test_label_files(tmp_path, content):
    (tmp_path / "labels.txt").write_bytes(content)
    assert read_labels(tmp_path / "labels.txt", []) == ["café", "no, thanks", "3"]


def test_numbers_that_belong_to_labels_stay(tmp_path):
    (tmp_path / "labels.txt").write_text("0 dB\n1 dB\n")
    assert read_labels(tmp_path / "labels.txt", []) == ["0 dB", "1 dB"]


WESTERN = ["café", "°C", "µT", "m/s²", "€", "größe übel", "não maçã", "été à côté", "città così", "blå rød", "½ “turn”"]
CYRILLIC = ["нет", "да нет", "кошка пёс", "Время (с)", "так ні їжак", "ШУМ"]
ENCODED = [
    *((text, "cp1252", "Windows-1252") for text in WESTERN),
    *((text, "cp1251", "Windows-1251") for text in CYRILLIC),
    *(
        (text, encoding, None)
        for text in ("café", "ÄÖÜ", "→ ←", "€", "猫 👍", "нет")
        for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-32")
    ),
]


@pytest.mark.parametrize(("text", "encoding", "guess"), ENCODED)
def test_words_are_read_wherever_they_stand_and_a_guess_is_named(load, tmp_path, text, encoding, guess):
    (tmp_path / "labels.txt").write_bytes(text.encode(encoding))
    notes = []
    assert read_labels(tmp_path / "labels.txt", notes) == [text]
    assert [guess in note for note in notes] == ([True] if guess else [])
    for labels in ([text] * 300, ["idle"] * 333 + [text] + ["idle"] * 500):
        content = "ax,ay,az,label\n" + "".join(f"0.5,{index % 7},2,{label}\n" for index, label in enumerate(labels))
        samples = load(content.encode(encoding), (1, 3), labelled=True)
        assert samples.labels == labels
        assert [guess in note for note in samples.notes if "UTF-8" in note] == ([True] if guess else [])


def test_bytes_of_no_known_encoding_are_refused(load):
    with pytest.raises(TinyArenaError, match=r"not text in any encoding.*UTF-8"):
        load(b"\x81\x98\n" + CLEAN.encode())
