"""Crowd results against track labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from raysad.errors import RaysadError, some_of
from raysad.evaluation.metrics import at_threshold, ranking
from raysad.results import CrowdResults


def evaluate_tracks(
    results: CrowdResults, labels: Mapping[tuple[str | None, str], bool]
) -> dict[str, Any]:
    clips = results.summary["clips"]
    if len(clips) > 1 and any(clip is None for clip, _ in labels):
        raise RaysadError(f"The results hold {len(clips)} clips, so the labels need a clip column.")
    named = {(clip or next(iter(clips)), track): truth for (clip, track), truth in labels.items()}
    columns = results.tracks.select(["clip", "track", "raw_score"]).to_pydict().values()
    scores = {(clip, track): score for clip, track, score in zip(*columns, strict=True)}
    if not named.keys() & scores.keys():
        raise RaysadError(
            f"No track has both results and a label. The results hold {some_of(scores, 2)}; "
            f"the labels, {some_of(named, 2)}."
        )
    counted = [key for key in named if key[0] in clips]
    lowest = min(0, *scores.values()) - 1
    truth = np.array([named[key] for key in counted])
    raw = np.array([scores.get(key, lowest) for key in counted])
    return {
        **ranking(truth, raw),
        **at_threshold(truth, raw > 0),
        "tracks": len(counted),
        "anomalous_tracks": int(truth.sum()),
        "tracks_without_results": sum(key not in scores for key in counted),
        "tracks_without_labels": len(scores.keys() - named.keys()),
        "clips_without_results": sorted({clip for clip, _ in named} - {*clips}),
    }
