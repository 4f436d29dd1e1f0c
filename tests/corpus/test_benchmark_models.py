"""What performance.md says of the benchmark models can be checked without them, and is true of them."""

import hashlib
import math
from pathlib import Path

import pytest

from tests.support import corpus
from tests.support.benchmark_layers import GENERATORS
from tinyarena_host.compiler.footprint import tensor_ram_bytes
from tinyarena_host.formats import read_model
from tinyarena_host.project.pipeline import prepare_bytes

PAGE = Path(__file__).parents[2] / "docs" / "performance.md"
each_model = pytest.mark.parametrize("name", GENERATORS)


def documented(section, name, column):
    lines = PAGE.read_text("utf-8").split(f"\n## {section}\n")[1].splitlines()
    headings, *rows = ([cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines if line.startswith("|"))
    return next(row for row in rows if row[0] == name)[headings.index(column)]


def layers(data):
    """Less the changes of shape, with which Keras surrounds a layer of one dimension."""
    return [
        (op.kind, math.prod(op.outputs[0].shape[1:]), op.inputs[1].shape if "CONV" in op.kind else None)
        for op in read_model(data, "model").operators
        if op.kind not in ("RESHAPE", "EXPAND_DIMS", "SHAPE", "STRIDED_SLICE", "PACK")
    ]


@each_model
def test_a_generated_model_of_the_same_layers_needs_no_more_than_the_stated_ram(name):
    stated = int(documented("RAM", name, "Tensor RAM").replace(",", ""))
    assert tensor_ram_bytes(prepare_bytes(GENERATORS[name](), name)) <= stated


@each_model
def test_the_real_model_has_those_layers_and_the_stated_hash(name):
    data = corpus.entry(name).path.read_bytes()
    assert layers(data) == layers(GENERATORS[name]())
    assert hashlib.sha256(data).hexdigest() == documented("The benchmark models", name, "SHA-256")


@corpus.needs_corpus
def test_the_list_that_stands_in_for_the_corpus_is_complete():
    assert [entry.file for entry in corpus.entries()] == corpus.LISTED
