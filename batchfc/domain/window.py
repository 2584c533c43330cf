"""A series as it was known at a cutoff."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from batchfc.util.arrays import Floats
from batchfc.util.packing import from_json, pack, to_json, unpack


@dataclass(frozen=True)
class TrainingWindow:
    """Nothing in it is from after the origin, except the known drivers."""

    start: int
    y: Floats
    """Up to the origin. Gaps and excluded periods are NaN, and the last ones may be."""
    steps: int
    known: dict[str, Floats]
    """Known drivers, to the end of the horizon."""
    past: dict[str, Floats]
    """Past-only drivers, up to the origin."""
    doubt: dict[str, Floats] = field(default_factory=dict)
    """Of the known drivers that are reissued: a standard deviation for each of the last steps. It is not packed."""

    @property
    def origin(self) -> int:
        return self.start + len(self.y) - 1

    def until(self, origin: int) -> "TrainingWindow":
        """From an earlier origin, to the same last step."""
        length = origin - self.start + 1
        past = {name: column[:length] for name, column in self.past.items()}
        return replace(self, y=self.y[:length], steps=self.steps + len(self.y) - length, past=past)

    def without_future(self) -> "TrainingWindow":
        return replace(self, steps=0, known={name: column[: len(self.y)] for name, column in self.known.items()})

    def with_drivers_of(self, older: "TrainingWindow") -> "TrainingWindow":
        """With the drivers as an older window had them, as far as it reaches."""

        def overlaid(columns: Mapping[str, Floats], old: Mapping[str, Floats]) -> dict[str, Floats]:
            offset = older.start - self.start
            return {name: _overlaid(column, old.get(name), offset) for name, column in columns.items()}

        return replace(self, known=overlaid(self.known, older.known), past=overlaid(self.past, older.past))

    def with_values_of(self, older: "TrainingWindow") -> "TrainingWindow":
        """Without the revisions since an older window. History that was added before its start is one too."""
        offset = older.start - self.start
        y = _overlaid(self.y, older.y, offset)
        y[: max(offset, 0)] = np.nan
        return replace(self, y=y)

    def digest(self) -> bytes:
        return hashlib.sha256(self.pack()).digest()

    def pack(self) -> bytes:
        """A line of JSON, then the values and each driver as doubles."""
        head = to_json([self.start, len(self.y), self.steps, list(self.known), list(self.past)])
        numbers = np.concatenate([self.y, *self.known.values(), *self.past.values()])
        return head.encode() + b"\n" + pack(numbers)

    @classmethod
    def unpack(cls, packed: bytes) -> "TrainingWindow":
        head, _, body = packed.partition(b"\n")
        start, length, steps, known_names, past_names = from_json(head)
        numbers = unpack(body).copy()
        known_end = length + len(known_names) * (length + steps)
        known = numbers[length:known_end].reshape(-1, length + steps)
        past = numbers[known_end:].reshape(-1, length)
        return cls(
            start,
            numbers[:length],
            steps,
            known=dict(zip(known_names, known, strict=True)),
            past=dict(zip(past_names, past, strict=True)),
        )


def _overlaid(new: Floats, old: Floats | None, offset: int) -> Floats:
    """`old` laid over a copy of `new`. It begins `offset` periods later."""
    result = new.copy()
    if old is not None:
        begin = max(offset, 0)
        end = max(min(offset + len(old), len(new)), begin)
        result[begin:end] = old[begin - offset : end - offset]
    return result
