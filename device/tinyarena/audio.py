"""From a microphone's samples to words."""

import time
from array import array

from .buffers import Gauge
from .errors import ArenaError
from .kernels import features, listening, metering
from .labels import each_label
from .model import Model

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .tensor import Tensor

    Words = tuple[str | int, ...]

_MOST_GAIN = 256
_TICKS_MASK = 0xFFFFFFF  # within the clock's period, and small enough that a sum allocates nothing

_microseconds: "Any" = getattr(time, "ticks_us", None) or (lambda: time.perf_counter_ns() // 1000)


class Listener:
    """Runs one front end for one or more detectors, and reports each word that they hear once."""

    def __init__(self, *models: Model, bits: int = 16, gain: int = 1) -> None:
        if not models or not all(isinstance(model, Model) for model in models):
            raise TypeError('give one or more models, as in Listener(Model("words.arena"), bits=32)')
        if len(set(models)) < len(models):
            raise ValueError("a model is given twice: load it once for each use")
        if bits not in (16, 32):
            raise ValueError("bits must be 16 or 32")
        if not isinstance(gain, int) or not 1 <= gain <= _MOST_GAIN:
            raise ValueError("gain must be a whole number from 1 to %d" % _MOST_GAIN)
        if len({read_settings(model)[listening.FINGERPRINT] for model in models}) > 1:
            raise ValueError(
                "the models differ in --frontend, --hop or --sample-rate: build them alike, or give each a Listener"
            )
        self._sample_bytes = bits // 8
        self._frontend = Frontend(models[0], self._sample_bytes, gain)
        self._detectors = tuple(Detector(model, self._frontend.features) for model in models)
        self._gauge = Gauge()
        self._is_feeding = False
        self.reset()

    def feed(self, pcm: "Any", size: int = -1) -> "Words":
        """Take the next samples, or their first `size` bytes. Return the words that they complete, usually none."""
        self._check_idle()
        self._is_feeding = True
        try:
            return self._feed(pcm, size)
        finally:
            self._is_feeding = False

    def _check_idle(self) -> None:
        if self._is_feeding:
            raise RuntimeError("feed() is under way: a callback must leave the Listener alone")

    def _feed(self, pcm: "Any", size: int) -> "Words":
        whole = self._gauge.byte_size(pcm)
        if self._gauge.holds_floats or (whole != len(pcm) and whole != len(pcm) * self._sample_bytes):
            raise ValueError(
                "give bytes, or mono samples as integers of %d bits, as `bits` says" % (8 * self._sample_bytes)
            )
        if size == -1:
            size = whole
        elif not 0 <= size <= whole:
            raise ValueError("size is %d, but the buffer has %d bytes" % (size, whole))
        words: Words = ()
        at = 0
        while at < size:
            started = _microseconds()
            at = self._frontend.take(pcm, at, size)
            if self._frontend.has_frame:
                for detector in self._detectors:
                    word = detector.hear()
                    if word:
                        words = words + word if words else word
            meter = self._frontend.meter
            meter[metering.SPENT] = (meter[metering.SPENT] + (_microseconds() - started & _TICKS_MASK)) & _TICKS_MASK
        return words

    def scores(self, detector: int = 0) -> "dict[str | int, float]":
        """The smoothed score of each class of one of the models."""
        return self._detectors[detector].scores()

    def inferences(self, detector: int = 0) -> int:
        """How often one of the models has run since the last reset. When this rises, its outputs are new."""
        return self._detectors[detector].inferences

    def status(self) -> "dict[str, Any]":
        """The last second or two: `level` and `peak` in dB, the `clipped` share, the `load`, and any `problem`."""
        from .diagnosis import status

        return status(self._frontend.meter)

    def reset(self) -> None:
        """Forget all that has been heard."""
        self._check_idle()
        self._frontend.reset()
        for detector in self._detectors:
            detector.reset()


def read_settings(model: Model) -> "array[int]":
    data = model._file.attachment(listening.ATTACHMENT)
    if not data:
        raise ArenaError("the arena has no audio front end: deploy the model with `--frontend speech`")
    return array("i", data)


def _carrier(tensor: "Tensor") -> str:
    """Elements are only moved, so their size is all that matters."""
    return "Bhi"[tensor._itemsize // 2]


class Frontend:
    """Cuts PCM into windows, and turns each into a frame of `features`. The host reads WAV files through this too."""

    def __init__(self, owner: Model, sample_bytes: int, gain: int) -> None:
        self._model = owner._nested("frontend")
        self._gather = owner._helper("listening.gather_samples:iB--hh")
        self._first_state = read_settings(owner)
        self._first_state[listening.SAMPLE_BYTES] = sample_bytes
        self._first_state[listening.GAIN] = gain
        self._first_meter = owner._file.attachment(metering.ATTACHMENT)  # an arena of release 1 has none
        self._measure = owner._helper("metering.measure:ih") if self._first_meter else None
        self._samples = self._model.inputs[0].data
        self._is_valid = self._model.outputs[1].data if len(self._model.outputs) > 1 else b"\1"
        self.features = self._model.outputs[0].data

    def reset(self, is_padded: bool = False) -> None:
        """Centred frames start with zeros, unless the sound `is_padded` for them already."""
        self._state = self._first_state[:]
        if is_padded:
            self._state[listening.FILLED] = 0
        self._window = bytearray(len(self._samples))
        self.meter = array("i", self._first_meter or bytes(4))
        self._model.reset()
        self.has_frame = False

    def take(self, pcm: "Any", start: int, end: int) -> int:
        """Take bytes up to the end of the next window at most, and return where they stopped."""
        at = self._gather(self._state, pcm, start, end, self._window, self._samples)
        self.has_frame = False
        if self._state[listening.IS_READY]:
            if self._measure:
                self._measure(self.meter, self._samples)
            self._model.invoke()
            self.has_frame = self._is_valid[0] != 0
        return at


class Frames:
    """Collects frames of features in a model's input. The host reads WAV files through this too."""

    def __init__(self, model: Model, frame: memoryview) -> None:
        file = model._file
        self._features = self._frame = frame
        self._adapter = self._finishing = None
        if file.attachment_span("nested/adapter"):  # the model takes another type or scale
            self._adapter = model._nested("adapter")
            self._copy = model._helper("listening.copy_frame:BB-")
            self._frame = self._adapter.outputs[0].data
        self._input = model.inputs[0].data
        self._ring = bytearray(len(self._input))
        stored = file.attachment(features.ATTACHMENT)
        if stored:  # the front end gives band levels, of which a library's features are made
            self._finishing = array("i", stored)
            self._matrix = array("h", file.attachment(features.MATRIX_ATTACHMENT) or b"")
            self._levels = bytearray(self._finishing[features.LEVELS_BYTES])
            self._memory = bytearray(self._finishing[features.MEMORY_BYTES])
            self._add = model._helper("features.add_levels:iihhhi" + 2 * model.inputs[0]._typecode.replace("f", "i"))
        else:
            self._add = model._helper("listening.add_frame:i" + 3 * _carrier(model.inputs[0]))

    def add(self, state: "array[int]") -> int:
        """Take the front end's latest frame, and say whether the input is ready for an inference."""
        if self._finishing:
            return self._add(
                state, self._finishing, self._matrix, self._frame, self._levels, self._memory, self._ring, self._input
            )
        if self._adapter:
            self._copy(self._features, self._adapter.inputs[0].data, len(self._features))
            self._adapter.invoke()
        return self._add(state, self._frame, self._ring, self._input)


class Detector:
    def __init__(self, model: Model, frame: memoryview) -> None:
        self._first_state = state = read_settings(model)
        classes = state[listening.CLASSES]
        output = model.outputs[len(model.outputs[0]) < classes]  # scikit-learn gives the class, and then the scores
        if not classes and not output.scale and output.dtype != "float32":
            raise ValueError("the model's first output is %s, which holds no scores" % output.dtype)
        self._model = model
        self._frames = Frames(model, frame)
        self._words = [(name,) for name in _class_names(model, classes)]  # made now, so that a word allocates nothing
        if not classes:  # an autoencoder or a regression, whose outputs the program reads
            return
        self._output = output.data
        is_float = output.dtype == "float32"
        self._count_steps = model._helper("listening.count_steps:fi-") if is_float else None
        self._steps = bytearray(4 * classes) if is_float else output.data
        self._judge = model._helper("listening.judge_scores:i%sii" % ("i" if is_float else output._typecode))
        self._step_worth = (1 / listening.FLOAT_STEPS if is_float else output.scale or 1) / state[listening.SMOOTHING]

    def reset(self) -> None:
        self._state = self._first_state[:]
        self.inferences = 0
        self._totals = array("i", bytes(4 * len(self._words)))
        self._history = bytearray(4 * len(self._words) * self._state[listening.SMOOTHING])
        self._model.reset()

    def hear(self) -> "Words":
        self._model._check_idle()  # before its input is written
        if not self._frames.add(self._state):
            return ()
        self._model.invoke()
        self.inferences += 1
        if not self._words:
            return ()
        if self._count_steps:
            self._count_steps(self._output, self._steps, len(self._words))
        fired = self._judge(self._state, self._steps, self._history, self._totals)
        return () if fired < 0 else self._words[fired]

    def scores(self) -> "dict[str | int, float]":
        return {word: total * self._step_worth for (word,), total in zip(self._words, self._totals)}


def _class_names(model: Model, classes: int) -> "list[str | int]":
    names = [label.decode() for label in each_label(model)]
    # With two labels for one score, it is the second's.
    return [names[(index - classes) % len(names)] if names else index for index in range(classes)]
