"""Runs a model on a board's own sensor, through the helpers that the user's program would use."""

from __future__ import annotations

import base64
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tinyarena.kernels import frames, listening, motion

from ..board import open_model
from ..board.sensing import Sampling, Sensor, read_script
from ..compiler.build import Build
from ..files import PathLike
from ..graph import Array
from ..graph.errors import TinyArenaError
from ..inputs.data import Recording, Samples
from ..inputs.data.column_order import kept_columns, spelt
from ..inputs.data.columns import list_names
from ..inputs.data.takes import FRAMES, READINGS, SOUND, SensorForm, make_folder, save_take
from ..inputs.sensors.options import stored_options
from ..inputs.sensors.tasks import task_of
from .results import RunResult, result_of

OnAnswer = Callable[[float, RunResult], None]  # told the seconds since the start, and one sample's result

_HELPERS = {READINGS: motion.ATTACHMENT, SOUND: listening.ATTACHMENT, FRAMES: frames.ATTACHMENT}


def run_live(
    build: Build,
    script_path: PathLike,
    how: Sampling,
    save: PathLike | None,
    on_answer: OnAnswer | None,
    **board_keywords: Any,
) -> RunResult:
    script, name = read_script(script_path), str(script_path)
    if save is not None:
        make_folder(Path(save))
    with open_model(build, with_sensors=True, **board_keywords) as model:
        sensor = Sensor(model.link, script, name, None)
        _check_suits(build, sensor.form, name)
        channels = _channels(build, sensor.form, name) if sensor.form.kind == READINGS else ()
        answers = _Answers(build, name, sensor.form, on_answer)
        take = sensor.capture(how, lambda *_: None, save is not None, (model.key, channels), answers.listen)
    notes = [*take.notes(), *answers.problems]
    if channels and how.rate is None and take.rate and _setting(build, motion.LENGTH) > 1:
        notes.append(
            f"Readings came at {take.rate:,.0f} a second. If the model was trained at another rate, give --rate."
        )
    if save is not None and len(take.values):
        notes.append(f"What the model saw is in {save_take(take, Path(save))[0]}.")
    if not answers.samples and (sensor.form.kind != SOUND or task_of(build)):
        raise TinyArenaError(f"too few {sensor.form.kind} came for even one answer. Let it run for longer.")
    return answers.result(answers.samples, answers.words, notes)


def _check_suits(build: Build, form: SensorForm, name: str) -> None:
    if _HELPERS[form.kind] not in build.attachments:
        remedy = "Add --frontend" if form.kind == SOUND else "Give the sensor that it was trained for"
        raise TinyArenaError(f"{name} gives {form.kind}, which the model does not take. {remedy}.")
    if form.kind == SOUND and form.sample_rate != (wanted := stored_options(build).rate):
        raise TinyArenaError(
            f"{name} gives {form.sample_rate} samples a second, and the model takes {wanted}. Set SAMPLE_RATE to that."
        )


def _channels(build: Build, form: SensorForm, name: str) -> tuple[int, ...]:
    """Which of a reading's numbers the model takes: by name where the names are known, as from a CSV file."""
    width, own = _setting(build, motion.WIDTH), spelt(form.columns)
    names = kept_columns(build.attachments) or tuple(stored_options(build).columns or ())
    wanted = spelt(names) if len(names) == width else ()
    if wanted and set(wanted) <= set(own):
        return tuple(map(own.index, wanted))
    if form.size != width:
        raise TinyArenaError(
            f"{name} gives {form.size} numbers a reading, and the model takes {width}. Change its read()."
        )
    if any(each in wanted and each != other for each, other in zip(own, wanted, strict=False)):
        raise TinyArenaError(
            f"{name} gives {list_names(form.columns)}, and the model takes {list_names(names)}. Correct its COLUMNS."
        )
    return tuple(range(width))


def _setting(build: Build, word: int) -> int:
    return int(np.frombuffer(build.attachments[motion.ATTACHMENT], "<i4")[word])


class _Answers:
    def __init__(self, build: Build, name: str, form: SensorForm, on_answer: OnAnswer | None) -> None:
        self._build, self._name, self._form, self._on_answer = build, name, form, on_answer
        self._arriving: dict[tuple[int, int], bytes] = {}
        self.problems: list[str] = []
        self.samples: list[list[bytes]] = []
        self.words: list[tuple[float, str | int]] = []

    def listen(self, kind: str, *message: Any) -> None:
        if kind == "output":
            self._arriving[message[:2]] = base64.b64decode(message[2])
        elif kind == "problem" and message[0]:
            self.problems.append(f"At the end, the Listener found that {message[0]}.")
        elif kind == "word":
            self.words.append((message[0] / self._form.sample_rate, message[1]))
            self._tell(self.words[-1][0], [], self.words[-1:])
        elif kind == "answer":
            tensors, pieces, self._arriving = self._build.graph.outputs, sorted(self._arriving.items()), {}
            outputs = [b"".join(data for (at, _), data in pieces if at == index) for index in range(len(tensors))]
            if [*map(len, outputs)] == [tensor.byte_size for tensor in tensors]:  # or the line has damaged it
                self.samples.append(outputs)
                self._tell(message[0], [outputs], [])

    def result(self, samples: list[list[bytes]], words: list[tuple[float, str | int]], notes: list[str]) -> RunResult:
        outputs: list[Array] = [
            np.frombuffer(b"".join(sample[index] for sample in samples), tensor.dtype).reshape(
                len(samples), *tensor.shape
            )
            for index, tensor in enumerate(self._build.graph.outputs)
        ]
        if self._form.kind == SOUND and not task_of(self._build):
            return RunResult(outputs, outputs, [], [], {self._name: words}, [*self._build.notes, *notes])
        return result_of(self._build, Samples([], [Recording(self._name, len(samples))], notes=notes), outputs)

    def _tell(self, seconds: float, samples: list[list[bytes]], words: list[tuple[float, str | int]]) -> None:
        if self._on_answer:
            self._on_answer(seconds, replace(self.result(samples, words, []), notes=[]))
