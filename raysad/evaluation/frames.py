"""Pose results against frame labels, with all clips' frames pooled."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from scipy import ndimage

from raysad.errors import RaysadError, some_of
from raysad.evaluation.metrics import at_threshold, ranking
from raysad.evaluation.protocols import counted_frames
from raysad.footage import Footage, starts_of, stretches
from raysad.results import PoseResults


def _labelled(clips: Collection[str], labels: Mapping[str, np.ndarray]) -> list[str]:
    if not (both := sorted(labels.keys() & clips)):
        raise RaysadError(
            f"No clip has both results and labels. The results hold {some_of(clips, 3)}; "
            f"the labels, {some_of(labels, 3)}."
        )
    return both


def _pooled(
    values: Mapping[str, tuple[int, np.ndarray]],
    labels: Mapping[str, np.ndarray],
    protocol: str | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Truth and value in each frame that counts, from each clip's first frame and values."""
    truths, found = [], []
    for clip in _labelled(values, labels):
        (first, own), truth = values[clip], labels[clip]
        counted = counted_frames(protocol, clip, len(truth))
        whole = np.zeros(len(truth))  # no score is lower
        whole[first : first + len(own)] = own[: max(0, len(truth) - first)]
        truths.append(truth[counted])
        found.append(whole[counted])
    return np.concatenate(truths), np.concatenate(found)


def frame_auroc(
    footage: Footage, scores: np.ndarray, labels: Mapping[str, np.ndarray], protocol: str | None
) -> float:
    """`scores` has every frame of each clip in turn."""
    parts = np.split(scores, np.cumsum([clip.length for clip in footage.clips])[:-1])
    values = {
        clip.name: (clip.first_frame, part) for clip, part in zip(footage.clips, parts, strict=True)
    }
    return ranking(*_pooled(values, labels, protocol))["auroc"]


def evaluate_frames(
    results: PoseResults, labels: Mapping[str, np.ndarray], protocol: str | None = None
) -> dict[str, Any]:
    table = results.frames
    scored = {
        table["clip"][rows.start].as_py(): table[rows]
        for rows in stretches(starts_of(table, "clip"))
    }
    (truth, raw), (_, unsmoothed), (_, alarms) = (
        _pooled(
            {
                clip: (rows["frame"][0].as_py(), rows[name].to_numpy())
                for clip, rows in scored.items()
            },
            labels,
            protocol,
        )
        for name in ("raw_score", "unsmoothed_score", "alarm")
    )
    events = defaultdict(list)
    for event in results.events.to_pylist():
        events[event["clip"]].append(slice(event["start_frame"], event["end_frame"] + 1))
    clips, labelled_events, caught, false_alarms = _labelled(scored, labels), 0, 0, 0
    for clip in clips:
        odd, counted = labels[clip], counted_frames(protocol, clip, len(labels[clip]))
        episode = np.where(counted, ndimage.label(odd)[0], 0)
        labelled_events += len({*episode.tolist()} - {0})
        caught += len({number for span in events[clip] for number in episode[span].tolist()} - {0})
        false_alarms += sum(bool(counted[s].any() and not odd[s].any()) for s in events[clip])
    return {
        **ranking(truth, raw),
        **{f"unsmoothed_{name}": value for name, value in ranking(truth, unsmoothed).items()},
        **at_threshold(truth, alarms > 0),
        "events": labelled_events,
        "events_caught": caught,
        "false_alarms": false_alarms,
        "false_alarms_per_hour": false_alarms * 3600 * results.summary["fps"] / int((~truth).sum()),
        "clips": len(clips),
        "frames": len(truth),
        "anomalous_frames": int(truth.sum()),
        "frames_past_the_labels": sum(
            int((scored[c]["frame"].to_numpy() >= len(labels[c])).sum()) for c in clips
        ),
        "clips_without_results": sorted(labels.keys() - scored.keys()),
        "clips_without_labels": sorted(scored.keys() - labels.keys()),
    }
