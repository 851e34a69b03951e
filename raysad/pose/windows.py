"""Lay tracks out frame by frame, and cut six-frame windows from them on demand."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import ndimage

from raysad.footage import Footage
from raysad.pose.settings import WindowSettings
from raysad.skeleton import JOINTS

PAST = FUTURE = 3
FRAMES = PAST + FUTURE
# Fewer joints than this, in the past or in the future, say nothing about how a body moved.
MIN_JOINTS = 5
# A joint's weight rises from 0 to 1 between these confidences.
DOUBTFUL, SURE = 0.15, 0.5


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
        """Rows that a window covers."""
        return math.ceil(round((FRAMES - 1) * self.spacing, 6)) + 1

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


def weighted(
    keypoints: np.ndarray, confidences: np.ndarray, settings: WindowSettings
) -> np.ndarray:
    """Poses as `Windows` holds them, from coordinates with NaN for missing."""
    weight = ~np.isnan(keypoints[..., 0])
    if settings.mask_missing:
        weight = weight * ((confidences - DOUBTFUL) / (SURE - DOUBTFUL)).clip(0, 1)
    poses = np.concatenate([keypoints, weight[..., None]], axis=-1, dtype=np.float32)
    poses[weight == 0] = 0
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
    for joint in np.moveaxis(poses, -2, 0):  # one at a time, to bound the memory
        x, y, weight = np.moveaxis(joint, -1, 0).astype(np.float64)
        *sums, total = ndimage.correlate1d(
            [x * weight, y * weight, weight], kernel, 1, mode="constant"
        )
        joint[..., :2] = np.moveaxis(np.array(sums) / np.where(weight > 0, total, np.inf), 0, -1)


def lay_out(footage: Footage, settings: WindowSettings) -> Timeline:
    poses = weighted(footage.keypoints(), footage.confidences(), settings)
    spacing = round(settings.spacing_seconds * footage.fps, 6)
    span, kernel = (
        Windows(poses, np.empty(0, int), spacing).span,
        steadying_kernel(settings, footage.fps),
    )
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
        nearest = np.floor(np.arange(FRAMES) * spacing + 0.5).astype(int)
        past, future = (sum(counts[starts + at] for at in half) for half in nearest.reshape(2, -1))
        starts = starts[np.minimum(past, future) >= MIN_JOINTS]
    covered = np.searchsorted(starts, row, "right") > np.searchsorted(starts, row - span, "right")
    return Timeline(footage, Windows(dense, starts, spacing), kept[covered], row[covered])


def _ranges(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """`arange(start, stop)` for every pair, end to end."""
    lengths = np.maximum(stops - starts, 0)
    return np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
