"""What every reader of data returns."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from ...graph import Array

Label = str | int  # text may be a class's name or its number; an int is always the number


@dataclass(frozen=True)
class Recording:
    """Samples that follow one another, so that a model's state carries over from each to the next."""

    name: str
    count: int
    is_sound: bool = False
    padding: float = 0  # seconds of silence that were added to a sound


@dataclass
class Samples:
    inputs: list[Array]  # one for each input of the model, in its type and shape, with a leading sample axis
    recordings: list[Recording]  # their counts add up to the number of samples
    labels: list[Label] | None = None  # one for each sample
    notes: list[str] = field(default_factory=list)
    from_pictures: bool = False
    columns: tuple[str, ...] | None = None  # the names of the readings' channels, in the model's order
    targets: Array | None = None  # where the labels are an array of numbers: a row of them for each sample

    def spans(self) -> Iterator[tuple[Recording, slice]]:
        """Each recording, and which of the samples are its own."""
        start = 0
        for recording in self.recordings:
            yield recording, slice(start, start + recording.count)
            start += recording.count

    def files(self) -> list[str]:
        """For each sample, the file that it came from."""
        return [recording.name for recording in self.recordings for _ in range(recording.count)]

    def __len__(self) -> int:
        return sum(recording.count for recording in self.recordings)
