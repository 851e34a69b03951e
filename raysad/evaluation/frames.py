"""Pose results against frame labels, with all clips' frames pooled."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import ndimage

from raysad.errors import RaysadError, some_of
from raysad.evaluation.metrics import at_threshold, ranking
from raysad.evaluation.protocols import counted_frames
from raysad.footage import starts_of, stretches
from raysad.results import PoseResults

SCORES = ("raw_score", "unsmoothed_score", "alarm")


def evaluate_frames(
    results: PoseResults, labels: Mapping[str, np.ndarray], protocol: str | None = None
) -> dict[str, Any]:
    table = results.frames
    scored = {
        table["clip"][rows.start].as_py(): table[rows]
        for rows in stretches(starts_of(table, "clip"))
    }
    clips = sorted(scored.keys() & labels.keys())
    if not clips:
        raise RaysadError(
            f"No clip has both results and labels. The results hold {some_of(scored, 3)}; "
            f"the labels, {some_of(labels, 3)}."
        )
    events = defaultdict(list)
    for event in results.events.to_pylist():
        events[event["clip"]].append(slice(event["start_frame"], event["end_frame"] + 1))

    pooled: dict[str, list[np.ndarray]] = defaultdict(list)
    labelled_events = caught = false_alarms = unlabelled_frames = 0
    for clip in clips:
        truth = labels[clip]
        counted = counted_frames(protocol, clip, len(truth))
        frames = scored[clip]["frame"].to_numpy()
        inside = frames < len(truth)
        unlabelled_frames += int((~inside).sum())
        pooled["truth"].append(truth[counted])
        for name in SCORES:
            values = np.zeros(len(truth))  # no score is lower
            values[frames[inside]] = scored[clip][name].to_numpy()[inside]
            pooled[name].append(values[counted])
        episode = np.where(counted, ndimage.label(truth)[0], 0)
        labelled_events += len({*episode.tolist()} - {0})
        caught += len({number for span in events[clip] for number in episode[span].tolist()} - {0})
        false_alarms += sum(bool(counted[s].any() and not truth[s].any()) for s in events[clip])

    truth, raw, unsmoothed, alarms = (np.concatenate(pooled[name]) for name in ("truth", *SCORES))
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
        "frames_past_the_labels": unlabelled_frames,
        "clips_without_results": sorted(labels.keys() - scored.keys()),
        "clips_without_labels": sorted(scored.keys() - labels.keys()),
    }
