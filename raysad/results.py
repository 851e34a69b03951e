"""What a detector found: the tables of a results folder, in memory."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa


@dataclass(frozen=True, repr=False)
class PoseResults:
    frames: pa.Table
    people: pa.Table
    events: pa.Table
    poses: pa.Table
    summary: dict[str, Any]

    def __repr__(self) -> str:
        return f"PoseResults({len(self.frames)} frames, {len(self.events)} events)"


@dataclass(frozen=True, repr=False)
class CrowdResults:
    tracks: pa.Table
    points: pa.Table
    summary: dict[str, Any]

    def __repr__(self) -> str:
        return f"CrowdResults({len(self.tracks)} tracks, {self.summary['flagged']} flagged)"


Results = PoseResults | CrowdResults
