"""One camera, frame by frame, from past frames only. What runs the network is up to the caller."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from raysad.errors import RaysadError
from raysad.pose.events import REASONS, name_reasons, squash
from raysad.pose.evidence import Evidence
from raysad.pose.model import Model
from raysad.pose.pooling import live_decay
from raysad.pose.scorer import COLUMNS
from raysad.pose.windows import (
    Windows,
    complete_enough,
    spacing_of,
    span_of,
    steady,
    steadying_kernel,
    weighted,
)
from raysad.skeleton import JOINTS

MOST_REMEMBERED = 2000


@dataclass
class _Alarm:
    """One person's alarms so far. They become an event once they have lasted."""

    first: int
    last: int
    peak: float = 0
    regions: np.ndarray = field(default_factory=lambda: np.zeros(len(REASONS), int))
    announced: bool = False


class Stream:
    """For each frame: `take` its poses, score the windows that it gives, and `judge` the errors."""

    def __init__(
        self, model: Model, camera: str, fps: float, frame_size: tuple[int, int] | None
    ) -> None:
        settings, live = model.settings, model.calibration.live
        if live is None:
            raise RaysadError("This model has no live threshold. Calibrate it on longer tracks.")
        self.model, self.fps, self.frame = model, fps, -1
        self.threshold = live.threshold(camera, settings.calibration.false_alarms_per_hour)
        self._spacing = spacing_of(settings.window, fps)
        self._kernel = steadying_kernel(settings.window, fps)
        self._span, self._decay = span_of(self._spacing), live_decay(settings.score, fps)
        self._evidence = Evidence(model.network.expectation, camera, frame_size)
        self._tracks: list[str] = []
        # For each of those: their latest poses, and fading sums of errors and of their counts.
        self._poses = np.zeros((0, self._span + len(self._kernel) - 1, len(JOINTS), 3), np.float32)
        self._sums = np.zeros((0, 2, COLUMNS))
        self._scored_at = np.zeros(0, int)
        self._present: list[str] = []
        self._ready = np.zeros(0, int)
        self._alarms: dict[str, _Alarm] = {}

    def __len__(self) -> int:
        """The people that it remembers."""
        return len(self._tracks)

    def take(self, frame: int, tracks: Sequence[str], keypoints: np.ndarray) -> Windows:
        """`keypoints` is (people, joints, 3): x, y and confidence, with NaN for a missing joint."""
        if frame <= self.frame:
            raise RaysadError(f"frame: {frame} follows {self.frame}, but frames must rise.")
        if len({*tracks}) < len(tracks):
            raise RaysadError("people: two have the same track.")
        step, length = frame - self.frame, self._poses.shape[1]
        stays = np.flatnonzero(self._poses[:, step:, :, 2].any(axis=(1, 2)))
        places = {self._tracks[old]: new for new, old in enumerate(stays)}
        here = np.array([places.setdefault(track, len(places)) for track in tracks], int)
        if len(places) > MOST_REMEMBERED:
            raise RaysadError(
                f"people: over {MOST_REMEMBERED} tracks in a second. Keep ids steady."
            )
        poses = np.zeros((len(places), *self._poses.shape[1:]), np.float32)
        sums, scored_at = np.zeros((len(places), 2, COLUMNS)), np.zeros(len(places), int)
        poses[: len(stays), : max(0, length - step)] = self._poses[stays, step:]
        sums[: len(stays)], scored_at[: len(stays)] = self._sums[stays], self._scored_at[stays]
        poses[here, -1] = weighted(
            keypoints[..., :2], keypoints[..., 2], self.model.settings.window
        )
        self.frame, self._tracks, self._present = frame, list(places), list(tracks)
        self._poses, self._sums, self._scored_at = poses, sums, scored_at

        # A window ends a few frames ago, as steadying its last pose takes those after it.
        rows = poses[here].reshape(-1, len(JOINTS), 3)
        starts = length * np.arange(len(here)) + len(self._kernel) // 2
        steady(rows, self._kernel)
        joints = np.count_nonzero(rows[..., 2], axis=1)
        ready = complete_enough(joints, starts, self._spacing) & (joints[length - 1 :: length] > 0)
        self._ready = here[ready]
        return Windows(rows, starts[ready], self._spacing)

    def judge(self, errors: np.ndarray) -> dict[str, Any]:
        """The reply to the frame that was last taken. Someone who has just come has no score."""
        ready = self._ready
        errors = self._evidence(errors, self._poses[ready, -1]).mean(axis=1)
        steps = self.frame - self._scored_at[ready]
        carried = np.where(steps < self._span, self._decay**steps, 0)[:, None, None]
        sums = self._sums[ready] = carried * self._sums[ready] + np.stack(
            [errors, errors > 0], axis=1
        )
        self._scored_at[ready] = self.frame
        means = sums[:, 0] / np.where(sums[:, 1] > 0, sums[:, 1], np.nan)
        raw = np.nan_to_num(means[:, 0])
        oddness = means[:, 1:-1] / self.model.calibration.region_levels
        regions = name_reasons(oddness, raw / self.threshold, raw / means[:, -1])
        people = {
            t: {"track": t, "score": None, "raw_score": None, "alarm": False, "region": None}
            for t in self._present
        }
        events = self._ended(self.frame - 1)
        for place, own, score, region in zip(
            ready, raw.tolist(), squash(raw, self.threshold).tolist(), regions, strict=True
        ):
            track = self._tracks[place]
            people[track] |= {
                "score": score,
                "raw_score": own,
                "alarm": score > 0.5,
                "region": REASONS[region],
            }
            if score > 0.5:
                events += self._raise_alarm(track, score, region)
        return {
            "model": self.model.name,
            "frame": self.frame,
            "people": [*people.values()],
            "events": events,
        }

    def _raise_alarm(self, track: str, score: float, region: int) -> list[dict[str, Any]]:
        alarm = self._alarms.setdefault(track, _Alarm(self.frame, self.frame))
        alarm.last, alarm.peak = self.frame, max(alarm.peak, score)
        alarm.regions[region] += 1
        if alarm.announced or not self.model.settings.events.lasts(
            alarm.last - alarm.first + 1, self.fps
        ):
            return []
        alarm.announced = True
        return [_event("start", track, alarm)]

    def _ended(self, quiet_until: int) -> list[dict[str, Any]]:
        settings = self.model.settings.events
        over = [
            track
            for track, alarm in self._alarms.items()
            if settings.parts(quiet_until - alarm.last, self.fps)
        ]
        return [
            _event("end", track, alarm)
            for track in over
            if (alarm := self._alarms.pop(track)).announced
        ]


def _event(kind: str, track: str, alarm: _Alarm) -> dict[str, Any]:
    return {
        "type": kind,
        "track": track,
        "start_frame": alarm.first,
        "end_frame": alarm.last if kind == "end" else None,
        "score": alarm.peak,
        "reason": REASONS[alarm.regions.argmax()],
    }
