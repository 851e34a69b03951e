"""Raw scores and a model's thresholds, as the tables that users read."""

import numpy as np
import pyarrow as pa

from raysad.errors import some_of
from raysad.footage import Footage
from raysad.pose.events import REASONS, find_events, name_reasons, squash
from raysad.pose.evidence import window_scores
from raysad.pose.model import Model
from raysad.pose.pooling import PersonScores, pool
from raysad.pose.settings import EventSettings
from raysad.pose.windows import Timeline
from raysad.results import PoseResults


def judge(timeline: Timeline, errors: np.ndarray, model: Model) -> PoseResults:
    scores, other_pictures = window_scores(timeline, errors, model.network.expectation)
    footage, (people, frames) = timeline.footage, pool(timeline, scores, model.settings.score)
    thresholds = np.array([model.threshold(clip.camera) for clip in footage.clips])
    own_threshold = thresholds[footage.clip_numbers[people.poses]]
    oddness = people.regions / model.calibration.region_levels
    regions = name_reasons(oddness, people.smoothed / own_threshold, people.closeness)
    who = footage.table.select(["clip", "camera", "track"]).take(people.poses)
    smoothed = squash(people.smoothed, own_threshold)
    frame_table = {
        "clip": pa.array([clip.name for clip in footage.clips]).take(frames.clip),
        "frame": frames.frame,
        "raw_score": frames.raw,
        "score": squash(frames.raw, thresholds[frames.clip]),
        "alarm": frames.raw > thresholds[frames.clip],
        "people": frames.people,
        "unsmoothed_score": frames.unsmoothed,
    }
    people_table = {
        "clip": who["clip"],
        "track": who["track"],
        "frame": people.frame,
        "raw_score": people.raw,
        "score": squash(people.raw, own_threshold),
        "region": pa.array(REASONS).take(regions),
        "smoothed_score": smoothed,
        "pose_row": people.poses,
    }
    summary = {
        "detector": "pose",
        "model": model.name,
        "recipe": model.training.recipe,
        "settings": model.settings.model_dump(),
        "fps": footage.fps,
        "frame_size": footage.frame_size and list(footage.frame_size),
        "clips": {
            clip.name: {"camera": clip.camera, "threshold": threshold}
            for clip, threshold in zip(footage.clips, thresholds.tolist(), strict=True)
        },
        "scored": len(people.poses),
        "not_scored": _not_scored(footage, people),
        "notes": list(footage.notes),
    }
    if other_pictures:
        summary["notes"] = [
            *footage.notes,
            f"{some_of(other_pictures)}: the poses span a larger picture than in training, so "
            "closeness to the camera is not judged. Pass --frame-size.",
        ]
    events = _events(
        who, people.track, people.frame, smoothed, regions, model.settings.events, footage.fps
    )
    return PoseResults(
        pa.table(frame_table), pa.table(people_table), events, footage.table, summary
    )


def _events(
    who: pa.Table,
    track: np.ndarray,
    frame: np.ndarray,
    scores: np.ndarray,
    regions: np.ndarray,
    settings: EventSettings,
    fps: float,
) -> pa.Table:
    """Worst first."""
    alarm = scores > 0.5
    found = find_events(track, frame, alarm, settings, fps)
    start, end = frame[found.first], frame[found.last]
    events = {
        **{name: who[name].take(found.first) for name in who.column_names},
        "start_frame": start,
        "end_frame": end,
        "start_seconds": (start / fps).round(3),
        "end_seconds": (end / fps).round(3),
        "score": scores[found.peaks(scores)],
        "reason": pa.array(REASONS).take(found.reasons(regions, alarm)),
    }
    return pa.table(events).sort_by([("score", "descending")])


def _not_scored(footage: Footage, people: PersonScores) -> dict[str, int]:
    left = np.ones(len(footage.table), bool)
    left[people.poses] = False
    empty = np.isnan(footage.where(left).keypoints()[..., 0]).all(axis=1)
    counts = {
        "poses with no joints": int(empty.sum()),
        "poses in tracks too short or too incomplete": int((~empty).sum()),
        "tracks with no scored pose": int(
            footage.track_numbers[-1] + 1 - len(np.unique(people.track))
        ),
    }
    return footage.left_out | {cause: count for cause, count in counts.items() if count}
