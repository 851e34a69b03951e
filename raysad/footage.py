"""Checked input, as readers hand it to detectors."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from raysad.skeleton import CONFIDENCE_COLUMNS, COORDINATE_COLUMNS, JOINTS

DEFAULT_FPS = 25.0
DEFAULT_CAMERA = "default"


@dataclass(frozen=True)
class Clip:
    name: str
    camera: str
    rows: slice
    first_frame: int
    last_frame: int

    @property
    def length(self) -> int:
        return self.last_frame - self.first_frame + 1


@dataclass(frozen=True)
class Footage:
    """A table sorted by clip, track and frame, with what its rows do not say."""

    table: pa.Table
    source: str = "the table"
    """What to call it in a message."""
    fps: float = DEFAULT_FPS
    frame_size: tuple[int, int] | None = None
    left_out: dict[str, int] = field(default_factory=dict)
    """How many rows or values the reader set aside, by cause."""
    notes: tuple[str, ...] = ()
    """What else the user should know about how it was read."""

    @property
    def frames(self) -> np.ndarray:
        return self.table["frame"].to_numpy()

    def keypoints(self) -> np.ndarray:
        """(rows, joints, 2), NaN where a joint is missing."""
        columns = [self.table[name].to_numpy() for name in COORDINATE_COLUMNS]
        return np.stack(columns, axis=1).reshape(-1, len(JOINTS), 2)

    def confidences(self) -> np.ndarray:
        """(rows, joints), 1 where the input gives none."""
        found = np.ones((len(self.table), len(JOINTS)), np.float32)
        for joint, name in enumerate(CONFIDENCE_COLUMNS):
            if name in self.table.column_names:
                found[:, joint] = np.nan_to_num(self.table[name].to_numpy(), nan=1)
        return found

    def where(self, keep: np.ndarray) -> Self:
        return replace(self, table=self.table.filter(keep))

    @cached_property
    def clips(self) -> list[Clip]:
        clips, frames = [], self.frames
        for rows in stretches(starts_of(self.table, "clip")):
            name, camera = (self.table[key][rows.start].as_py() for key in ("clip", "camera"))
            clips.append(Clip(name, camera, rows, int(frames[rows].min()), int(frames[rows].max())))
        return clips

    @cached_property
    def clip_numbers(self) -> np.ndarray:
        """Each row's place in `clips`."""
        return np.cumsum(starts_of(self.table, "clip")) - 1

    @cached_property
    def track_numbers(self) -> np.ndarray:
        """Each row's track, counted through all clips."""
        return np.cumsum(starts_of(self.table, "clip", "track")) - 1


def starts_of(table: pa.Table, *keys: str) -> np.ndarray:
    """Mark the rows that differ from the row above in any of `keys`."""
    starts = np.arange(len(table)) == 0
    for key in keys:
        starts[1:] |= pc.not_equal(table[key][1:], table[key][:-1]).to_numpy()
    return starts


def stretches(starts: np.ndarray) -> Iterator[slice]:
    """The rows from each marked row up to the next."""
    return (slice(a, b) for a, b in pairwise([*np.flatnonzero(starts).tolist(), len(starts)]))
