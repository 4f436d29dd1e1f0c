"""The models, options and data of the sample arenas. It imports nothing of tinyarena, so any release can use it."""

import json
import wave
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from tests.support.int8_networks import Network
from tests.support.tflite_builder import ModelBuilder

HERE = Path(__file__).parent
LABELS = ["left", "right", "still"]
WAKE_WORD = {
    "wake_word": "Héllo",
    "micro": {"feature_step_size": 10, "probability_cutoff": 0.6, "sliding_window_size": 3},
}


def gesture_network():
    """Float ends around int8 layers, with an average that carries over from one inference to the next."""
    net = Network(3)
    model, line = net.model, {"strides": (1, 1), "dilations": (1, 1), "padding": "SAME"}
    x = model.op("QUANTIZE", [model.input((1, 8, 3))], [model.tensor((1, 8, 3), "int8", 0.05, 4)])
    x = net.convolution(net.reshape(x, (1, 1, 8, 3)), 6, filters=(1, 3), **line)
    x = net.add(x, net.depthwise(x, filters=(1, 3), **line))
    x = net.softmax(net.dense(net.pool(x, filters=(1, 2), strides=(1, 2)), 3))
    scores = model.op("DEQUANTIZE", [x], [model.tensor((1, 3))])
    return _with_state(model, scores, [[0.5, 0.25, 0]], "ADD")


def _with_state(model, scores, initial, kind):
    """The output joins the scores with the output before."""
    start = model.subgraph()
    first = start.op("VAR_HANDLE", [], [start.tensor((), "resource")], shared_name="sum")
    start.op("ASSIGN_VARIABLE", [first, start.constant(np.float32(initial))], [])
    model.op("CALL_ONCE", [], [], init_subgraph_index=start.index)
    handle = model.op("VAR_HANDLE", [], [model.tensor((), "resource")], shared_name="sum")
    earlier = model.op("READ_VARIABLE", [handle], [model.tensor(scores.shape)])
    model.op("ASSIGN_VARIABLE", [handle, model.op(kind, [scores, earlier], [model.output(scores.shape)])], [])
    return model.build()


def _dense(model, source, weights, scale):
    operands = [source, model.constant(np.int8(weights), scale=scale / source.scale / 8 / np.shape(weights)[1])]
    return model.op("FULLY_CONNECTED", operands, [model.tensor((1, len(weights)), "int8", scale / 8, 0)])


def classifier(shape, scale, zero_point):
    model = ModelBuilder()
    source = model.input(shape, "int8", scale, zero_point)
    weights = np.random.default_rng(1).integers(-3, 4, (3, np.prod(shape)))
    logits = _dense(model, source, weights * 4, 0.25)
    model.op("SOFTMAX", [logits], [model.output((1, 3), "int8", 1 / 256, -128)])
    return model.build()


def wake_word_detector():
    """Its one score is the highest so far, and is high for a high tone."""
    model = ModelBuilder()
    weights = np.zeros((1, 2, 40))
    weights[..., 4:8], weights[..., 24:28] = -4, 4
    logit = _dense(model, model.input((1, 2, 40), "int8", 26 / 256, -128), weights.reshape(1, -1), 0.5)
    score = model.op("LOGISTIC", [logit], [model.tensor((1, 1), "int8", 1 / 256, -128)])
    return _with_state(model, model.op("DEQUANTIZE", [score], [model.tensor((1, 1))]), [[0.125]], "MAXIMUM")


def feature_model():
    """The peak in each quarter of a window."""
    model = ModelBuilder()
    window = {"filter_height": 1, "filter_width": 16, "stride_h": 1, "stride_w": 16, "padding": "VALID"}
    model.op("MAX_POOL_2D", [model.input((1, 1, 64, 1))], [model.output((1, 1, 4, 1))], **window)
    return model.build()


def write_sources(folder):
    """Every file that a sample's options or data name. The data comes from formulas, so that it never changes."""
    (folder / "labels.txt").write_text("\n".join(LABELS))
    (folder / "word.json").write_text(json.dumps(WAKE_WORD))
    (folder / "features.tflite").write_bytes(feature_model())
    rows = (f"{n * n % 7 - 3},{n * 5 % 11 / 2 - 2},{9 + n % 4}\n" for n in range(40))
    (folder / "readings.csv").write_text("ax,ay,az\n" + "".join(rows))
    Image.fromarray(np.uint8(np.arange(48).reshape(4, 4, 3) ** 2 * 7 % 256)).save(folder / "picture.png")
    for rate in (8000, 16000):
        times = np.arange(rate * 6 // 10)
        squares = [(times * 2 * hertz // rate % 2 * 2 - 1) * level for hertz, level in ((500, 4000), (3000, 24000))]
        with wave.open(str(folder / f"tones_{rate}.wav"), "wb") as file:
            file.setparams((1, 2, rate, 0, "NONE", ""))
            file.writeframes(np.concatenate([0 * times, squares[0], 0 * times, squares[1]]).astype("<i2").tobytes())


@dataclass(frozen=True)
class Sample:
    model: Callable[[], bytes]
    data: str
    options: dict


_LABELLED = {"labels": "labels.txt"}
SAMPLES = {
    "state": Sample(gesture_network, "readings.csv", _LABELLED | {"hop": 4, "mean": "0,0,9"}),
    "readings": Sample(
        lambda: classifier((1, 6, 2), 0.02, 3),
        "readings.csv",
        _LABELLED | {"columns": "az,ax", "mean": "10,0", "std": "2,1.5", "hop": 5},
    ),
    "picture": Sample(
        lambda: classifier((1, 4, 4, 3), 1 / 64, 0),
        "picture.png",
        _LABELLED | {"pixel_range": "-1,1", "channel_order": "bgr"},
    ),
    "speech": Sample(
        lambda: classifier((1, 3, 40), 26 / 256, -128),
        "tones_16000.wav",
        _LABELLED | {"frontend": "speech", "hop": 400, "threshold": 0.45, "smoothing": 2, "score_every": 3},
    ),
    "wake_word": Sample(wake_word_detector, "tones_16000.wav", {"wake_word": "word.json"}),
    "feature_model": Sample(
        lambda: classifier((1, 5, 4), 1 / 64, 0),
        "tones_8000.wav",
        _LABELLED
        | {"frontend": "features.tflite", "sample_rate": 8000, "hop": 48, "mean": 0.25, "std": 0.3, "threshold": 0.4},
    ),
}
