"""Other people's models with reference outputs. They stay out of the repository, so tests are skipped without them."""

import json
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pytest

FOLDER = Path(os.environ.get("TINYARENA_CORPUS", Path(__file__).parents[3] / "shared" / "corpus"))
PRESENT = (FOLDER / "manifest.json").exists()
# The manifest's files, so that the same tests are collected, and reported as skipped, without it.
LISTED = Path(__file__).with_name("corpus_models.txt").read_text().split()
# As the manifest's notes say.
_OPTIONS = {
    "arm_kws_ds_cnn_s": {"from_tensor": "Mfcc"},
    "arm_kws_gru_s": {"from_tensor": "Mfcc"},
    "espcn_x2": {"shape": "1,24,24,1"},
}

needs_corpus = pytest.mark.skipif(not PRESENT, reason="no corpus: set TINYARENA_CORPUS to its folder")


@cache
def _manifest():
    return {item["file"]: item for item in json.loads((FOLDER / "manifest.json").read_text())}


def _skip_if_absent():
    if not PRESENT:
        pytest.skip(needs_corpus.kwargs["reason"])


@dataclass(frozen=True)
class Entry:
    """Without the corpus, asking for its files or its manifest skips the test."""

    file: str

    @property
    def name(self):
        return Path(self.file).stem

    @property
    def manifest(self):
        _skip_if_absent()
        return _manifest()[self.file]

    @property
    def path(self):
        return FOLDER / self.manifest["file"]

    @property
    def tolerance(self):
        return self.manifest["tolerance"]

    @property
    def options(self):
        """The build options without which the model is refused."""
        return _OPTIONS.get(self.name, {})

    def golden(self):
        """The inputs and the outputs: two lists of arrays with a leading sample axis."""
        with np.load(FOLDER / self.manifest["golden"]) as arrays:
            counts = {prefix: sum(key.startswith(prefix) for key in arrays) for prefix in ("in", "out")}
            return tuple([arrays[f"{prefix}{index}"] for index in range(count)] for prefix, count in counts.items())


def entries(*folders):
    """The corpus's models, or those in the given sub-folders."""
    files = _manifest() if PRESENT else LISTED
    return [Entry(file) for file in files if not folders or Path(file).parent.name in folders]


def entry(name):
    """One model by its file's stem. Skips the test without the corpus."""
    _skip_if_absent()
    return next(entry for entry in entries() if entry.name == name)
