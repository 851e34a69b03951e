"""Thresholds from normal footage that training never saw."""

import math
from bisect import bisect_right
from typing import Annotated, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from raysad.configuration import Section
from raysad.footage import Footage
from raysad.pose.events import find_events
from raysad.pose.pooling import FrameScores, pool, pool_from_the_past
from raysad.pose.settings import EventSettings, PoseSettings
from raysad.pose.windows import Timeline
from raysad.skeleton import BODY_REGIONS

CURVE_POINTS = 300
# With fewer false events expected than this, a camera's own threshold would be mostly chance.
OWN_THRESHOLD_EVENTS = 3
SMALLEST = 1e-6


class AlarmCurve(Section):
    """How many events normal footage raised as the threshold came down."""

    hours: PositiveFloat
    thresholds: tuple[PositiveFloat, ...] = Field(min_length=1)
    """Falling, from the highest score seen."""
    events: tuple[int, ...]
    """The most that this threshold, or any above it, raised."""

    @model_validator(mode="after")
    def _pairs_up(self) -> Self:
        if len(self.events) != len(self.thresholds) or self.events[0] != 0:
            raise ValueError("every threshold needs an event count, the first of them 0")
        return self

    def allowed(self, per_hour: float) -> int:
        return math.floor(min(per_hour * self.hours, 1e18))

    def threshold(self, per_hour: float) -> float:
        allowed = self.allowed(per_hour)
        return self.thresholds[bisect_right(self.events, allowed) - 1 if allowed else 0]


class Thresholds(Section):
    overall: AlarmCurve
    cameras: dict[str, AlarmCurve]

    def threshold(self, camera: str, per_hour: float) -> float:
        own = self.cameras.get(camera)
        enough = own is not None and own.allowed(per_hour) >= OWN_THRESHOLD_EVENTS
        return (own if own and enough else self.overall).threshold(per_hour)

    def shortfall(self, per_hour: float) -> str | None:
        """What to tell the user if there was too little footage to measure this rate."""
        if self.overall.allowed(per_hour):
            return None
        return (
            f"Calibration saw {60 * self.overall.hours:.1f} minutes of normal footage, too "
            f"little to measure {per_hour:g} false alarms an hour, so the threshold is the "
            f"highest normal score seen. Run `raysad calibrate` on {math.ceil(60 / per_hour)} "
            "minutes or more."
        )


class Calibration(Section):
    offline: Thresholds
    live: Thresholds | None
    """For scores from past frames only. None if the footage had no track long enough."""
    region_levels: Annotated[
        tuple[PositiveFloat, ...], Field(min_length=len(BODY_REGIONS), max_length=len(BODY_REGIONS))
    ]
    """Each body region's median error."""


def last_share(footage: Footage, share: float, seed: int) -> np.ndarray:
    """Mark the last `share` of each camera's poses, with its clips in a seeded order."""
    frames, marked = footage.frames, np.zeros(len(footage.table), bool)
    place = np.random.default_rng(seed).permutation(len(footage.clips))
    moment = place[footage.clip_numbers] * (frames.max() + 1) + frames
    cameras = np.array([clip.camera for clip in footage.clips])
    for camera in np.unique(cameras):
        rows = (cameras == camera)[footage.clip_numbers]
        marked[rows] = moment[rows] >= np.quantile(moment[rows], 1 - share, method="lower")
    return marked


def calibrate(timeline: Timeline, errors: np.ndarray, settings: PoseSettings) -> Calibration:
    """`timeline` has every window, as a stream would score them."""
    footage, scored = timeline.footage, timeline.strided(settings.score.stride_seconds)
    people, frames = pool(timeline.only(scored), errors[scored], settings.score)
    live_poses, live_scores = pool_from_the_past(timeline, errors, settings)
    seen = [values[~np.isnan(values)] for values in people.regions.T]
    return Calibration(
        offline=_thresholds(footage, people.poses, people.smoothed, settings.events, frames),
        live=_thresholds(footage, live_poses, live_scores, settings.events)
        if len(live_poses)
        else None,
        region_levels=tuple(
            max(SMALLEST, float(np.median(values if len(values) else people.raw)))
            for values in seen
        ),
    )


def _thresholds(
    footage: Footage,
    poses: np.ndarray,
    scores: np.ndarray,
    settings: EventSettings,
    frames: FrameScores | None = None,
) -> Thresholds:
    cameras, lengths = (
        np.array(each) for each in zip(*((c.camera, c.length) for c in footage.clips), strict=True)
    )
    clip = footage.clip_numbers[poses]

    def curve(clips: np.ndarray) -> AlarmCurve:
        rows, own = poses[clips[clip]], scores[clips[clip]]
        track, frame = footage.track_numbers[rows], footage.frames[rows]
        highest = own.max() if frames is None else frames.raw[clips[frames.clip]].max()
        # Ranks from the highest score to the median, finest at the top, where thresholds lie.
        ranks = np.geomspace(1, max(1, len(own) // 2), CURVE_POINTS).astype(int)
        thresholds = np.unique(np.append(np.sort(own)[-ranks], highest).clip(SMALLEST))[::-1]
        counts = [
            len(find_events(track, frame, own > t, settings, footage.fps)) for t in thresholds
        ]
        return AlarmCurve(
            hours=lengths[clips].sum() / footage.fps / 3600,
            thresholds=tuple(thresholds.tolist()),
            events=tuple(np.maximum.accumulate(counts).tolist()),
        )

    return Thresholds(
        overall=curve(np.ones(len(cameras), bool)),
        cameras={str(name): curve(cameras == name) for name in np.unique(cameras[np.unique(clip)])},
    )
