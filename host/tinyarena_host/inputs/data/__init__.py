"""Reads the user's data, and turns it into a model's inputs as the device would."""

from .labels import read_labels
from .loading import load_samples
from .samples import Recording, Samples

__all__ = ["Recording", "Samples", "load_samples", "read_labels"]
