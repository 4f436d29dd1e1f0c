"""Sets the threshold of an anomaly model from normal data."""

from __future__ import annotations

import math

import numpy as np

from ..compiler.build import Build
from ..compiler.simulator import run_samples, simulate
from ..graph import Array
from ..graph.errors import TinyArenaError
from ..inputs.data import Samples
from ..inputs.sensors.anomalies import normal_among

DEFAULT_FALSE_ALARMS = 0.01


def threshold_from(samples: Samples, path: str, build: Build, false_alarms: float | None) -> tuple[float, list[str]]:
    """The least error that at most that share of the samples exceeds, and notes. `build` gives the error."""
    share = DEFAULT_FALSE_ALARMS if false_alarms is None else false_alarms
    errors, notes = _errors(build, samples), list(samples.notes)
    is_normal = normal_among(samples.labels or [])
    if is_normal is not None and not is_normal.any():
        raise TinyArenaError(f"all of {path} is labelled as anomalies. Give --normal the data without faults.")
    if is_normal is not None and not is_normal.all():
        errors = errors[is_normal]
        notes.append(f"{path}: {np.sum(~is_normal):,} samples are not labelled normal, and were left out.")
    elif is_normal is None and samples.labels:
        names = list(dict.fromkeys(f"'{label}'" for label in samples.labels))
        notes.append(f"{path}: all of {', '.join(names[:8])}{', ...' * (len(names) > 8)} was taken to be normal.")
    if lost := np.sum(~np.isfinite(errors)):
        raise TinyArenaError(
            f"{lost:,} samples of {path} have an error that is NaN or infinite. Remove them, or check their scaling."
        )
    allowed = min(math.floor(round(share * len(errors), 6)), len(errors) - 1)
    threshold = float(np.sort(errors)[-1 - allowed])
    notes.append(
        f"The alarm's threshold is {threshold:.6g}, which {np.sum(errors > threshold):,} of the {len(errors):,} "
        f"normal samples exceed. Their median error is {np.median(errors):.4g}."
    )
    if share and not allowed:
        notes.append(
            f"With so few, about 1 in {len(errors) + 1:,} new normal samples will raise the alarm. "
            f"For {100 * share:g}%, give --normal at least {math.ceil(1 / share):,} samples."
        )
    return threshold, notes


def _errors(build: Build, samples: Samples) -> Array:
    parts = []
    with simulate(build) as model:
        for _, span in samples.spans():
            model.reset()
            parts.append(run_samples(model, [values[span] for values in samples.inputs], span.start)[0])
    return np.concatenate(parts).reshape(-1)
