"""What every reader of data returns."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..graph import Array

Label = str | int  # text may be a class's name or its number; an int is always the number


@dataclass(frozen=True)
class Recording:
    """Samples that follow one another, so that a model's state carries over from each to the next."""

    name: str
    count: int
    is_clip: bool = False  # a sound, which is judged as a whole: the word may be anywhere in it


@dataclass
class Samples:
    inputs: list[Array]  # one for each input of the model, in its type and shape, with a leading sample axis
    recordings: list[Recording]  # their counts add up to the number of samples
    labels: list[Label] | None = None  # one for each sample
    notes: list[str] = field(default_factory=list)
    from_pictures: bool = False

    def __len__(self) -> int:
        return sum(recording.count for recording in self.recordings)
