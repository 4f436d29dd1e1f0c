"""The names of classes, as training tools write them."""

import json

import pytest

from tinyarena_host import TinyArenaError
from tinyarena_host.inputs.data import read_labels

NAMES = ["yes", "no", "big dog"]
SHUFFLED = [(2, "big dog"), (0, "yes"), (1, "no")]


def lines(pattern, first=0):
    return "".join(pattern.format(n=number + first, name=name) + "\n" for number, name in SHUFFLED)


@pytest.fixture
def read(tmp_path):
    def read(name, text, notes=None):
        (tmp_path / name).write_text(text)
        return read_labels(tmp_path / name, notes)

    return read


FORMS = [
    ("data.yaml", "nc: 3\nnames: ['yes', 'no', 'big dog']\ntrain: ../train/images\n"),
    ("data.yaml", "path: x # root\nnames:\n" + lines("  {n}: {name}")),
    ("data.yml", "names:\n- yes\n- no\n- big dog\nroboflow:\n  version: 1\n"),
    ("labels.txt", "nc: 3\nnames: [yes, no, big dog]\n"),
    ("a.json", json.dumps(NAMES)),
    ("a.txt", json.dumps(NAMES, indent=2)),
    ("a.json", json.dumps(dict(SHUFFLED))),
    ("a.json", json.dumps({name: number for number, name in SHUFFLED})),
    ("a.json", json.dumps({name: str(number) for number, name in SHUFFLED})),
    ("a.json", json.dumps({number: ["n0144", name] for number, name in SHUFFLED})),
    ("a.json", json.dumps({"size": 96, "id2label": dict(SHUFFLED)})),
    ("a.json", json.dumps({"categories": [{"id": number, "name": name} for number, name in SHUFFLED]})),
    ("a.txt", repr(dict(SHUFFLED))),
    ("a.py", f"CLASSES = {NAMES}"),
    ("a.txt", lines("{n} {name}")),
    ("a.txt", lines("{n}: {name}")),
    ("a.txt", lines("{n}\t{name}")),
    ("a.txt", lines("{name}={n}")),
    ("a.txt", lines("{name} {n}")),
    ("a.csv", "index,mid,display_name\n" + lines('{n},/m/0{n},"{name}"')),
    ("a.csv", "name;id\n" + lines("{name};{n}")),
    ("a.csv", "sep=,\n# Exported today\nMy classes,\n,\nid,name\n" + lines("{n}.0,{name}\n,")),
    ("a.txt", "```\n# in the model's order\nyes\nno\nbig dog\n```\n"),
    ("a.pbtxt", lines("item {{\n  id: {n}\n  name: '{name}'\n}}")),
    ("a.cpp", 'const char* kCategoryLabels[kCount] = {\n"yes", "no",\n"big dog",\n};'),
]


@pytest.mark.parametrize(("name", "text"), FORMS, ids=range(len(FORMS)))
def test_every_form_gives_the_names_in_order(read, name, text):
    notes = []
    assert read(name, text, notes) == NAMES and not notes


@pytest.mark.parametrize(
    ("text", "names", "note"),
    [
        ("yes, no, big dog\n", NAMES, "one line"),
        ("[yes, no]", NAMES[:2], "one line"),
        (lines("{n}. {name}", 1), NAMES, "no class 0"),
        ("0: a\n1: b\n3: d\n", ["a", "b", "2", "d"], "no name for 1 of its classes"),
    ],
)
def test_what_is_inferred_is_said(read, text, names, note):
    notes = []
    assert read("a.txt", text, notes) == names and note in notes[0]


@pytest.mark.parametrize(
    "names", ["2|0|1", "1 finger|2 fingers", "5 cents|1 euro", "Class 2|Class 1", "[noise]|speech", "hey, robot"]
)
def test_numbers_and_marks_may_belong_to_the_names(read, names):
    assert read("a.txt", names.replace("|", "\n")) == names.split("|")


def test_folders_named_by_numbers(read):
    assert read("a.json", '{"1": 0, "10": 1, "2": 2}') == ["1", "10", "2"]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.txt", "0: a\n0: b\n1: c\n", "both 'a' and 'b' have the number 0"),
        ("a.json", '{"0": "a", "0": "b"}', "'0' twice"),
        ("a.json", '["a", "b"', "not well-formed JSON"),
        ("a.json", '["a", null]', "not text"),
        ("a.json", '{"size": [96, 96]}', "no list of names"),
        ("a.json", "[" * 100_000, "not well-formed JSON"),
        ("a.json", " " * (4 << 20) + "[]", "limit of 4,194,304 bytes"),
        ("a.yaml", "nc: 3\nnames: [a, b]\n", "2 names, but nc is 3"),
        ("a.yaml", "names: [a, b\n", "not well-formed YAML"),
        ("a.txt", "\n \n", "only empty lines"),
    ],
    ids=range(10),
)
def test_what_is_unclear_is_refused(read, name, text, cause):
    with pytest.raises(TinyArenaError, match=cause):
        read(name, text)
