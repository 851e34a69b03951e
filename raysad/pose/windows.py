"""Lay tracks out frame by frame, and cut six-frame windows from them on demand."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import ndimage

from raysad.errors import RaysadError
from raysad.footage import Footage
from raysad.pose.settings import PoseSettings, WindowSettings
from raysad.skeleton import JOINTS

PAST = FUTURE = 3
FRAMES = PAST + FUTURE
# Fewer joints than this, in the past or in the future, say nothing about how a body moved.
MIN_JOINTS = 5
# A joint's weight rises from 0 to 1 between these confidences.
DOUBTFUL, SURE = 0.2, 0.5


@dataclass(frozen=True)
class Windows:
    """Poses and where windows start in them. Windows are six times the size, so none is stored."""

    keypoints: np.ndarray
    """(rows, joints, 3): x, y and a weight up to 1. All three are 0 for a missing joint."""
    starts: np.ndarray
    spacing: float
    """Rows between a window's frames: fractional where the frame rate does not divide evenly."""

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def span(self) -> int:
        return span_of(self.spacing)

    def digest(self) -> str:
        return hashlib.sha256(self.keypoints.data).hexdigest() + f"/{len(self)}/{self.spacing}"

    def cut(self, which: np.ndarray | slice) -> np.ndarray:
        """(windows, frames, joints, 3)."""
        times = (np.arange(FRAMES) * self.spacing).round(6)
        rows = self.starts[which, None] + times.astype(int)
        before = self.keypoints[rows]
        part = (times % 1).astype(np.float32)[:, None, None]
        if not part.any():
            return before
        after = self.keypoints[rows + (times % 1 > 0)]
        both = (before[..., 2:] > 0) & (after[..., 2:] > 0)
        return before + np.where(both, part, part >= 0.5) * (after - before)

    def pieces(self, size: int) -> Iterator[Self]:
        """Runs of `size` windows, each with only the rows that it needs."""
        for first in range(0, len(self), size):
            starts = self.starts[first : first + size]
            rows = self.keypoints[starts[0] : starts[-1] + self.span]
            yield replace(self, keypoints=rows, starts=starts - starts[0])

    @classmethod
    def of_cut(cls, cut: np.ndarray) -> Self:
        """Windows that are cut already."""
        return cls(cut.reshape(-1, *cut.shape[2:]), FRAMES * np.arange(len(cut)), 1)

    @classmethod
    def join(cls, pieces: Sequence[Self]) -> Self:
        offsets = np.cumsum([0, *(len(piece.keypoints) for piece in pieces[:-1])])
        starts = [piece.starts + offset for piece, offset in zip(pieces, offsets, strict=True)]
        keypoints = np.concatenate([piece.keypoints for piece in pieces])
        return cls(keypoints, np.concatenate(starts), pieces[0].spacing)


@dataclass(frozen=True)
class Timeline:
    """Footage with a row for every frame of every track, and the windows on those rows.

    An absent frame is a pose with every joint missing, so no window hides a jump in time.
    A track is broken into runs wherever no window could reach across the gap.
    """

    footage: Footage
    windows: Windows
    poses: np.ndarray
    """The rows of the footage's table that some window covers."""
    rows: np.ndarray
    """Where each of those lies among the windows' rows."""

    @cached_property
    def first_poses(self) -> np.ndarray:
        """For each window, the first of `poses` that it covers."""
        return np.searchsorted(self.rows, self.windows.starts)

    @property
    def window_clips(self) -> np.ndarray:
        return self.footage.clip_numbers[self.poses[self.first_poses]]

    def strided(self, seconds: float) -> np.ndarray:
        """Mark windows that lie about so far apart, and that still cover every pose."""
        stride = np.clip(round(seconds * self.footage.fps), 1, self.windows.span)
        starts = self.windows.starts
        opens = np.diff(starts, prepend=starts[:1] - 2) != 1
        since_opening = starts - np.maximum.accumulate(np.where(opens, starts, 0))
        return (since_opening % stride == 0) | np.roll(opens, -1)

    def only(self, marked: np.ndarray) -> Self:
        return replace(self, windows=replace(self.windows, starts=self.windows.starts[marked]))


def weighted(
    keypoints: np.ndarray, confidences: np.ndarray, settings: WindowSettings
) -> np.ndarray:
    """Poses as `Windows` holds them, from coordinates with NaN for missing."""
    weight = ~np.isnan(keypoints[..., 0])
    if settings.mask_missing:
        weight = weight * ((confidences - DOUBTFUL) / (SURE - DOUBTFUL)).clip(0, 1)
    poses = np.zeros((*weight.shape, 3), np.float32)
    for axis, values in enumerate((keypoints[..., 0], keypoints[..., 1], weight)):
        np.copyto(poses[..., axis], values, where=weight > 0)  # a short last axis would be slow
    return poses


def steadying_kernel(settings: WindowSettings, fps: float) -> np.ndarray:
    """Weights over an odd number of frames, centred on the one to steady."""
    sigma = settings.steadying_seconds * fps
    reach = round(2 * sigma)
    return np.exp(-0.5 * (np.arange(-reach, reach + 1) / max(sigma, 1e-9)) ** 2)


def steady(poses: np.ndarray, kernel: np.ndarray) -> None:
    """Move each joint that was seen to its weighted mean over nearby rows."""
    if len(kernel) == 1:
        return
    parts = min(len(JOINTS), 1 + len(poses) // 10_000)  # bounds the memory
    for part in np.array_split(poses, parts, axis=1):
        sums = part.T.copy()  # (3, joints, rows), so that every pass is over long rows
        seen = sums[2] > 0
        sums[:2] *= sums[2]
        ndimage.correlate1d(sums, kernel, -1, sums, mode="constant")
        part.T[:2] = sums[:2] * (seen / sums[2].clip(1e-9))


def complete_enough(joints: np.ndarray, starts: np.ndarray, spacing: float) -> np.ndarray:
    """Mark the windows worth scoring, given how many joints each row has."""
    nearest = np.floor(np.arange(FRAMES) * spacing + 0.5).astype(int)
    past, future = (sum(joints[starts + at] for at in half) for half in nearest.reshape(2, -1))
    return np.minimum(past, future) >= MIN_JOINTS


def spacing_of(settings: WindowSettings, fps: float) -> float:
    return round(settings.spacing_seconds * fps, 6)


def span_of(spacing: float) -> int:
    """Rows that a window covers."""
    return math.ceil(round((FRAMES - 1) * spacing, 6)) + 1


def timeline_to_score(footage: Footage, settings: PoseSettings) -> Timeline:
    timeline = every_window(footage, settings.window)
    return timeline.only(timeline.strided(settings.score.stride_seconds))


def every_window(footage: Footage, settings: WindowSettings) -> Timeline:
    """As `lay_out`, but footage with no window is a mistake."""
    timeline = lay_out(footage, settings)
    if not len(timeline.windows):
        raise RaysadError(
            f"{footage.source} has no track long and complete enough to score. At {footage.fps:g} "
            f"frames a second (--fps), a window spans {timeline.windows.span} frames."
        )
    return timeline


def lay_out(footage: Footage, settings: WindowSettings) -> Timeline:
    poses = weighted(footage.keypoints(), footage.confidences(), settings)
    spacing = spacing_of(settings, footage.fps)
    span, kernel = span_of(spacing), steadying_kernel(settings, footage.fps)
    # With a mask, windows may hang over a run's ends, so that short tracks are scored too.
    overhang = math.floor((PAST - 1) * spacing) if settings.mask_missing else 0

    joints = np.count_nonzero(poses[..., 2], axis=1)
    kept = np.flatnonzero(joints) if settings.mask_missing else np.arange(len(poses))
    step = np.diff(footage.frames[kept], prepend=0)
    opens_run = (np.diff(footage.track_numbers[kept], prepend=-1) != 0) | (step >= span)
    row = np.cumsum(np.where(opens_run, max(span, len(kernel)) + 1, step))
    dense = np.zeros((row.max(initial=0) + span + 1, len(JOINTS), 3), np.float32)
    dense[row] = poses[kept]
    steady(dense, kernel)

    starts = _ranges(row[opens_run] - overhang, row[np.roll(opens_run, -1)] + overhang - span + 2)
    if settings.mask_missing:
        counts = np.zeros(len(dense), int)
        counts[row] = joints[kept]
        starts = starts[complete_enough(counts, starts, spacing)]
    covered = np.searchsorted(starts, row, "right") > np.searchsorted(starts, row - span, "right")
    return Timeline(footage, Windows(dense, starts, spacing), kept[covered], row[covered])


def _ranges(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """`arange(start, stop)` for every pair, end to end."""
    lengths = np.maximum(stops - starts, 0)
    return np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
