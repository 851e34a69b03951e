"""Tracks of any length and sampling, as arrays of fixed width. A point is a complex number."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

from raysad.footage import Footage, starts_of

ROUTE_POINTS = 16
PROBES = 8
MOST_STEPS = 200
# A typical track is judged in this many steps, unless its points are further apart than that.
STEPS_PER_TRACK = 24


@dataclass(frozen=True)
class Tracks:
    """Points end to end. Track i has those from `bounds[i]` up to `bounds[i + 1]`."""

    frames: np.ndarray
    points: np.ndarray
    bounds: np.ndarray

    @classmethod
    def of(cls, footage: Footage) -> Self:
        table = footage.table
        bounds = np.flatnonzero(np.append(starts_of(table, "clip", "track"), True))
        return cls(
            footage.frames, table["x"].to_numpy() + 1j * table["y"].to_numpy().astype(float), bounds
        )

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getitem__(self, block: slice) -> "Tracks":
        bounds = self.bounds[block.start : block.stop + 1]
        rows = slice(bounds[0], bounds[-1])
        return Tracks(self.frames[rows], self.points[rows], bounds - bounds[0])

    @cached_property
    def start(self) -> np.ndarray:
        return self.frames[self.bounds[:-1]]

    @cached_property
    def duration(self) -> np.ndarray:
        return self.frames[self.bounds[1:] - 1] - self.start

    @cached_property
    def _clock(self) -> np.ndarray:
        """The points' times with the tracks laid end to end, so that one search serves them all."""
        origin = np.cumsum(self.duration + 1) - self.duration - 1
        return (self.frames + np.repeat(origin - self.start, np.diff(self.bounds))).astype(float)

    def at(self, track: np.ndarray, elapsed: np.ndarray) -> np.ndarray:
        """Where each `track` is, so many frames after its start."""
        times = self._clock[self.bounds[track]] + elapsed.clip(0, self.duration[track])
        after = np.minimum(np.searchsorted(self._clock, times, "right"), self.bounds[track + 1] - 1)
        before = np.maximum(after - 1, self.bounds[track])
        part = (times - self._clock[before]) / (self._clock[after] - self._clock[before]).clip(1)
        return self.points[before] + part * (self.points[after] - self.points[before])

    def step(self) -> float:
        """The time scale, in frames, on which speed and turning are measured in this scene."""
        sampling = np.median(self.duration / (np.diff(self.bounds) - 1))
        return float(max(sampling, np.median(self.duration) / STEPS_PER_TRACK))


@dataclass(frozen=True)
class Paths:
    """One row for each track."""

    start: np.ndarray
    duration: np.ndarray
    route: np.ndarray
    """(tracks, `ROUTE_POINTS`): where it is at even times."""
    place: np.ndarray
    """(tracks, `PROBES`): the same, away from its ends."""
    velocity: np.ndarray
    """(tracks, `PROBES`): how it moves there, a step."""
    energy: np.ndarray
    """Its mean squared step."""
    swerve: np.ndarray
    """The mean of one step's length times the next one's length across it."""

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, which: slice | np.ndarray) -> Self:
        return type(self)(*(getattr(self, field.name)[which] for field in fields(self)))

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def during(self, track: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """Where each `track` is on its route in these frames, (len(track), any)."""
        along = (frames - self.start[track, None]) * (
            (ROUTE_POINTS - 1) / self.duration[track, None]
        )
        before = along.astype(int).clip(0, ROUTE_POINTS - 2)
        index, route = before + ROUTE_POINTS * track[:, None], self.route.ravel()
        return route[index] + (along - before) * (route[index + 1] - route[index])


def describe(tracks: Tracks, step: float) -> Paths:
    each, duration = np.arange(len(tracks))[:, None], tracks.duration[:, None]
    probed = duration * (np.arange(PROBES) + 0.5) / PROBES
    before, after = (probed - step).clip(0), np.minimum(probed + step, duration)

    count = (tracks.duration / step).round().clip(2, MOST_STEPS).astype(int) + 1
    owner = np.repeat(each[:, 0], count)
    number = np.arange(len(owner)) - (np.cumsum(count) - count)[owner]
    length = (tracks.duration / (count - 1))[owner]
    # The mean of three moments in each step, so that a tracker's jitter is not taken for turning.
    visited = sum(tracks.at(owner, (number + part) * length) for part in (-1 / 3, 0, 1 / 3)) / 3
    # Strides of two steps, each against the one before it.
    move = np.where(number > 1, visited - np.roll(visited, 2), 0) * (step / length / 2)
    across = abs((move * np.roll(move, 2).conj()).imag) * (number > 3)
    return Paths(
        start=tracks.start,
        duration=tracks.duration,
        route=tracks.at(each, duration * np.linspace(0, 1, ROUTE_POINTS)),
        place=tracks.at(each, probed),
        velocity=(tracks.at(each, after) - tracks.at(each, before)) * (step / (after - before)),
        energy=np.bincount(owner, abs(move) ** 2) / (count - 2),
        swerve=np.bincount(owner, across) / (count - 4).clip(1),
    )


def as_columns(points: np.ndarray) -> np.ndarray:
    """(rows, n) complex numbers as (rows, 2n) real ones."""
    return np.ascontiguousarray(points).reshape(len(points), -1).view(np.float64)
