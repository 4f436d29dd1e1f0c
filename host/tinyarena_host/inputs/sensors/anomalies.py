"""Which of a data set's samples are normal, and how badly an autoencoder reconstructs each."""

from __future__ import annotations

import numpy as np

from ...compiler.build import Build
from ...graph import Array
from ...passes.reconstruction import reconstruction_of
from ..data.labels import plain
from ..data.samples import Label
from .elements import to_real

_NORMAL_WORDS = ("normal", "ok", "good", "healthy", "nominal")
_ANOMALY_WORDS = ("anomaly", "anomalies", "anomalous", "abnormal")
_PAIRS = (("0", "1"), ("1", "-1"), ("false", "true"))  # scikit-learn's detectors give an outlier -1


def normal_among(labels: list[Label]) -> Array | None:
    """Whether each label means normal. None if nothing tells."""
    texts = {label: str(label).strip().removesuffix(".0").lower() for label in set(labels)}
    firsts = {label: plain(text).partition(" ")[0] for label, text in texts.items()}  # as of normal_id_01
    if any(word in _NORMAL_WORDS for word in firsts.values()):
        return np.array([firsts[label] in _NORMAL_WORDS for label in labels])
    if any(word in _ANOMALY_WORDS for word in firsts.values()):
        return np.array([firsts[label] not in _ANOMALY_WORDS for label in labels])
    for normal, other in _PAIRS:
        if normal in texts.values() and set(texts.values()) <= {normal, other}:
            return np.array([texts[label] == normal for label in labels])
    return None


def errors_of(build: Build, inputs: list[Array], outputs: list[Array]) -> Array:
    """For each sample: the model's own result or, if it still gives the reconstruction, the same from that."""
    if not gives_reconstruction(build):
        return outputs[0].reshape(-1)
    reconstruction = reconstruction_of(build.graph)
    assert reconstruction
    ends = (inputs[0], build.graph.inputs[0]), (outputs[build.graph.outputs.index(reconstruction)], reconstruction)
    given, made = (to_real(values, tensor).reshape(len(values), -1) for values, tensor in ends)
    with np.errstate(all="ignore"):
        return np.asarray(np.square(made - given).mean(axis=1), np.float32)


def alarms_of(build: Build, outputs: list[Array]) -> Array | None:
    """None if the build has no threshold."""
    return outputs[1].reshape(-1) if len(outputs) > 1 and not gives_reconstruction(build) else None


def gives_reconstruction(build: Build) -> bool:
    return build.graph.outputs[0].size > 1 and reconstruction_of(build.graph) is not None
