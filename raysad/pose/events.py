"""Events: stretches in which one person's score stays above the threshold."""

from dataclasses import dataclass

import numpy as np

from raysad.pose.settings import EventSettings
from raysad.skeleton import BODY_REGIONS

REASONS = (*BODY_REGIONS, "whole_body", "too_close")
# A region is named only if it is this many times odder than the third oddest: so one limb or
# a pair may be odd, but no more.
STANDS_OUT = 2.0


@dataclass(frozen=True)
class Events:
    """Each event's first and last entry among the scores that it was found in."""

    first: np.ndarray
    last: np.ndarray

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, which: np.ndarray) -> "Events":
        return Events(self.first[which], self.last[which])

    def entries(self) -> list[slice]:
        return [
            slice(a, b + 1) for a, b in zip(self.first.tolist(), self.last.tolist(), strict=True)
        ]

    def peaks(self, scores: np.ndarray) -> np.ndarray:
        return np.array([span.start + scores[span].argmax() for span in self.entries()], int)

    def reasons(self, regions: np.ndarray, alarm: np.ndarray) -> np.ndarray:
        """The region that each event's alarms name most often."""
        return np.array([np.bincount(regions[s][alarm[s]]).argmax() for s in self.entries()], int)


def find_events(
    track: np.ndarray, frame: np.ndarray, alarm: np.ndarray, settings: EventSettings, fps: float
) -> Events:
    """Merge each person's nearby alarms, and drop what is then too short."""
    above = np.flatnonzero(alarm)
    quiet_frames = np.diff(frame[above], prepend=0) - 1
    opens = (np.diff(track[above], prepend=-1) != 0) | settings.parts(quiet_frames, fps)
    first, last = above[opens], above[np.roll(opens, -1)]
    lasts = settings.lasts(frame[last] - frame[first] + 1, fps)
    return Events(first[lasts], last[lasts])


def squash(raw: np.ndarray, threshold: np.ndarray | float) -> np.ndarray:
    """Map raw scores into 0 to 1: strictly rising, and 0.5 at the threshold."""
    return raw**2 / (raw**2 + threshold**2)


def name_reasons(oddness: np.ndarray, ratio: np.ndarray, closeness: np.ndarray) -> np.ndarray:
    """`ratio` is the score over the threshold. An alarm that closeness alone raised says so."""
    only_close = (ratio > 1) & (ratio <= closeness)
    return np.where(only_close, REASONS.index("too_close"), name_regions(oddness))


def name_regions(oddness: np.ndarray) -> np.ndarray:
    """The place in `REASONS` for each row of region errors over usual levels (NaN: unseen)."""
    seen = (~np.isnan(oddness)).sum(axis=1)
    ranked = np.sort(oddness, axis=1)  # NaN last
    rows = np.arange(len(oddness))
    stands_out = ranked[rows, seen - 1] > STANDS_OUT * ranked[rows, np.maximum(seen - 3, 0)]
    return np.where(stands_out, np.nan_to_num(oddness).argmax(axis=1), REASONS.index("whole_body"))
