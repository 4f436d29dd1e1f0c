"""Other people's models with reference outputs. They stay out of the repository, so tests use them only if present."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

FOLDER = Path(os.environ.get("TINYARENA_CORPUS", Path(__file__).parents[3] / "shared" / "corpus"))
PRESENT = (FOLDER / "manifest.json").exists()

needs_corpus = pytest.mark.skipif(not PRESENT, reason="no corpus: set TINYARENA_CORPUS to its folder")


@dataclass(frozen=True)
class Entry:
    name: str
    path: Path
    tolerance: float
    manifest: dict

    def golden(self):
        """The inputs and the outputs: two lists of arrays with a leading sample axis."""
        with np.load(FOLDER / self.manifest["golden"]) as arrays:
            counts = {prefix: sum(key.startswith(prefix) for key in arrays) for prefix in ("in", "out")}
            return tuple([arrays[f"{prefix}{index}"] for index in range(count)] for prefix, count in counts.items())


def entries(*folders):
    """The corpus's models, or those in the given sub-folders. Empty without the corpus."""
    manifest = json.loads((FOLDER / "manifest.json").read_text()) if PRESENT else []
    found = [Entry(Path(item["file"]).stem, FOLDER / item["file"], item["tolerance"], item) for item in manifest]
    return [entry for entry in found if not folders or entry.path.parent.name in folders]


def entry(name):
    """One model by its file's stem. Skips the test without the corpus."""
    if not PRESENT:
        pytest.skip(needs_corpus.kwargs["reason"])
    return next(entry for entry in entries() if entry.name == name)
