"""Faults that the fuzzer has found in reading an arena's source."""

import json
import struct
import zlib

import pytest

from tinyarena_host.arena.source import decode_source
from tinyarena_host.graph.limits import Damaged


@pytest.mark.parametrize(
    "place",
    [{"pool": -4}, {"constants": -4}, {"pool": 16}, {"pool": 0, "strides": [-4]}, {"pool": 0, "strides": [2**62]}],
)
def test_an_array_cannot_reach_outside_the_file(place):
    tensor = {"name": "weights", "type": "int8", "shape": [5], "data": place}
    text = json.dumps({"tensors": [tensor], "graph": {"inputs": [], "outputs": [0], "operators": []}}).encode()
    with pytest.raises(Damaged):
        decode_source(zlib.compress(struct.pack("<I", len(text)) + text + bytes(16)), bytes(16))
