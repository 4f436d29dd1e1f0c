"""What `eval` measures of a model without classes: an autoencoder's ROC curve, or a regression's errors."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..compiler.build import Build
from ..files import PathLike
from ..graph import Array
from ..graph.errors import TinyArenaError
from ..inputs.data import Samples
from ..inputs.data.numerals import Notation, is_number, tidy
from ..inputs.sensors.anomalies import alarms_of, errors_of, normal_among
from ..inputs.sensors.elements import to_real
from ..inputs.sensors.options import stored_options

Run = Callable[[], list[Array]]  # gives the outputs; called only once the labels are known to suit

_MOST_LISTED = 8


@dataclass(frozen=True)
class AnomalyEvaluation:
    auc: float  # the area under the ROC curve
    file_auc: float | None  # the same of each file's mean error; None if that is no other figure
    threshold: float | None
    accuracy: float | None  # of the alarm. These three are None without a threshold.
    detected: float | None  # the share of the anomalies that raise it
    false_alarms: float | None  # the share of the normal samples that do
    expected: list[str]  # for each sample: its label
    is_anomaly: list[bool]  # what the label means
    errors: list[float]
    alarms: list[bool]  # empty without a threshold
    files: list[str]
    notes: list[str]


@dataclass(frozen=True)
class RegressionEvaluation:
    mae: float
    rmse: float
    max_error: float
    r2: float | None  # the mean over the output's values; None if one of them never varies in the data
    expected: Array  # a row for each sample
    predicted: Array
    files: list[str]
    notes: list[str]


def anomaly_figures(build: Build, samples: Samples, dataset: PathLike, run: Run, notes: list[str]) -> AnomalyEvaluation:
    labels = [str(label) for label in samples.labels or []]
    is_normal = normal_among(samples.labels or [])
    if is_normal is None or is_normal.all() or not is_normal.any():
        names = [f"'{label}'" for label in dict.fromkeys(labels)]
        listed = ", ".join(names[:_MOST_LISTED]) + ", ..." * (len(names) > _MOST_LISTED)
        raise TinyArenaError(
            f"an ROC curve needs both normal samples and anomalies, but {dataset} has "
            f"{f'the labels {listed}' if names else 'no labels'}. Label them normal and anomaly, or 0 and 1: by "
            "sub-folders, a CSV column named label, or an array named labels. `tinyarena run` prints the errors alone."
        )
    outputs, is_anomaly, files = run(), ~is_normal, samples.files()
    errors, alarms = errors_of(build, samples.inputs, outputs), alarms_of(build, outputs)
    if lost := int(np.isnan(errors).sum()):
        notes.append(f"The errors of {lost:,} samples are NaN, and count as the highest. Check the data's scaling.")
    accuracy = detected = false_alarms = None
    if alarms is not None:
        accuracy, detected, false_alarms = (
            float(hits.mean()) for hits in (alarms == is_anomaly, alarms[is_anomaly], alarms[is_normal])
        )
    return AnomalyEvaluation(
        _area_under_roc(errors, is_anomaly),
        _area_by_file(errors, is_anomaly, files),
        None if alarms is None else stored_options(build).threshold,
        accuracy,
        detected,
        false_alarms,
        labels,
        is_anomaly.tolist(),
        errors.tolist(),
        [] if alarms is None else alarms.tolist(),
        files,
        notes,
    )


def _area_under_roc(errors: Array, is_anomaly: Array) -> float:
    """The chance that an anomaly's error exceeds a normal sample's. A tie counts half, and NaN sorts last."""
    normal, anomalous = np.sort(errors[~is_anomaly]), errors[is_anomaly]
    beaten = np.searchsorted(normal, anomalous, "left") + np.searchsorted(normal, anomalous, "right")
    return float(beaten.mean() / (2 * len(normal)))


def _area_by_file(errors: Array, is_anomaly: Array, files: list[str]) -> float | None:
    """As MLPerf Tiny and DCASE score a clip."""
    _, file, counts = np.unique(files, return_inverse=True, return_counts=True)
    shares = np.bincount(file, is_anomaly) / counts
    if len(counts) == len(files) or not np.isin(shares, (0, 1)).all():
        return None
    return _area_under_roc(np.bincount(file, errors) / counts, shares == 1)


def targets_of(samples: Samples) -> Array | None:
    """The labels as a row of numbers for each sample, if they are numbers."""
    if samples.targets is not None:
        return samples.targets.astype(np.float64)
    texts = [tidy(str(label)) for label in samples.labels or []]
    if not texts or not all(map(is_number, texts)):
        return None
    notation = Notation.of(texts, ",")
    values = [notation.read(text) for text in texts]
    return None if None in values else np.array(values)[:, None]


def regression_figures(
    build: Build, samples: Samples, dataset: PathLike, run: Run, notes: list[str]
) -> RegressionEvaluation:
    output, expected = build.graph.outputs[0], targets_of(samples)
    if expected is None or expected.shape[1] != output.size:
        found = "no labels that are all numbers" if expected is None else f"{expected.shape[1]:,} for each sample"
        raise TinyArenaError(
            f"a regression is measured against true values, {output.size:,} for each sample, but {dataset} has "
            f"{found}. Give them as an .npz file's array named labels or y or, if one, as a CSV column named target."
        )
    if not np.isfinite(expected).all():
        raise TinyArenaError(f"some true values in {dataset} are NaN or infinite. Remove those samples.")
    predicted = to_real(run()[0], output).reshape(expected.shape).astype(np.float64)
    if lost := int((~np.isfinite(predicted)).any(axis=1).sum()):
        notes.append(f"The outputs of {lost:,} samples are NaN or infinite. Check the data's scaling.")
    misses = np.abs(predicted - expected)
    squares, varies = np.square(misses).mean(axis=0), np.ptp(expected, axis=0).all()
    r2 = float(np.mean(1 - squares / expected.var(axis=0))) if varies else None
    mae, rmse, largest = float(misses.mean()), float(np.sqrt(squares.mean())), float(misses.max())
    return RegressionEvaluation(mae, rmse, largest, r2, expected, predicted, samples.files(), notes)
