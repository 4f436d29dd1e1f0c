"""Run a model on data."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..board.sensing import Sampling
from ..compiler.build import Build
from ..files import PathLike, note_source, sparing_sources, write_file
from ..graph.errors import TinyArenaError
from ..inputs.data import Samples, load_samples
from ..inputs.data.drawing import draw_objects
from ..inputs.data.random_inputs import random_samples
from ..inputs.data.saving import check_destinations, check_output_name, encode_outputs, encode_picture
from ..inputs.sensors.objects import is_detector
from ..inputs.sensors.options import stored_options
from .live import OnAnswer, run_live
from .results import RunResult, result_of
from .running import Progress, prepare_run, run_recordings


@sparing_sources()
def run(
    model: PathLike,
    input: PathLike | None = None,
    *,
    output: PathLike | None = None,
    save_input: PathLike | None = None,
    engine: str = "auto",
    port: str | None = None,
    progress: Progress | None = None,
    draw: PathLike | None = None,
    sensor: PathLike | None = None,
    rate: float | None = None,
    seconds: float | None = None,
    count: int | None = None,
    save: PathLike | None = None,
    on_answer: OnAnswer | None = None,
    **options: Any,
) -> RunResult:
    """Run `model` on a file or folder, on random data, or on the board's `sensor`; in the simulator or at `port`."""
    sampling = Sampling(rate, seconds, count)
    if sensor is None and (sampling != Sampling() or save is not None):
        raise TinyArenaError(
            "--rate, --seconds, --count and --save concern a live sensor. Name its script with --sensor."
        )
    if sensor is not None and (input, save_input, draw) != (None, None, None):
        raise TinyArenaError("--sensor takes no --input, --save-input or --draw. Keep what it gives with --save DIR.")
    build, port_options = prepare_run(model, options)
    if output is not None:
        check_output_name(Path(output), build.graph.outputs)
    if draw is not None and not is_detector(build):
        raise TinyArenaError("--draw shows a detector's objects. Name the model's kind with --detector.")
    targets = [Path(path) for path in (output, save_input, draw) if path is not None]
    if len({path.resolve() for path in targets}) < len(targets):
        raise TinyArenaError("--output, --save-input and --draw cannot share a file. Name one for each.")
    for source, what in ((sensor, "sensor script"), (input, "data")):
        if source is not None:
            note_source(source, what)
    check_destinations(targets)

    files: dict[PathLike, bytes] = {}
    if sensor is not None:
        result = run_live(build, sensor, sampling, save, on_answer, port=port, engine=engine, **port_options)
    else:
        samples = random_samples(build.graph.inputs) if input is None else load_samples(input, build)
        check_destinations(targets)
        files = {path: _picture(Path(path), samples, build) for path in (save_input, draw) if path is not None}
        outputs = run_recordings(build, samples, engine=engine, port=port, port_options=port_options, progress=progress)
        result = result_of(build, samples, outputs)
    if draw is not None:
        files[draw] = draw_objects(files[draw], result.objects[0])
    if output is not None:
        files[output] = encode_outputs(Path(output), result.outputs)
    for path, data in files.items():
        write_file(path, data)
    return result


def _picture(path: Path, samples: Samples, build: Build) -> bytes:
    if not samples.inputs:
        raise TinyArenaError("the model has no input to save. Leave out --save-input.")
    if len(samples) > 1:
        samples.notes.append(f"{path} shows the first of {len(samples)} samples.")
    return encode_picture(path, samples.inputs[0][0], build.graph.inputs[0], stored_options(build))
