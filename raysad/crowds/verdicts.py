"""From a track table to the table that users read."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from scipy.special import expit

from raysad.crowds.detector import FEWEST_TRACKS, Verdicts, detect
from raysad.crowds.paths import Tracks
from raysad.crowds.settings import CrowdSettings
from raysad.errors import RaysadError
from raysad.footage import Footage
from raysad.jobs import Runner, run_here

POOLED = "all clips"


@dataclass(frozen=True)
class Findings:
    tracks: pa.Table
    """Scene after scene, each in the order of its verdicts."""
    scenes: dict[str, Verdicts]
    not_scored: dict[str, int]


def judge(
    footage: Footage,
    settings: CrowdSettings,
    one_scene: bool = False,
    diagonals: dict[str, float] | None = None,
    run: Runner = run_here,
) -> Findings:
    """`diagonals` has the size of the picture for each clip that was tracked in video."""
    long_enough = np.bincount(footage.track_numbers) >= settings.min_points
    left_out = Counter({f"tracks of under {settings.min_points} points": int((~long_enough).sum())})
    footage, diagonals = footage.where(long_enough[footage.track_numbers]), diagonals or {}
    every = Tracks.of(footage)
    numbers = footage.track_numbers
    spans = {
        c.name: slice(numbers[c.rows.start], numbers[c.rows.stop - 1] + 1) for c in footage.clips
    }
    if one_scene and spans:
        # One after another, so that tracks of different clips never meet.
        ends = np.cumsum([clip.last_frame + 1 for clip in footage.clips])
        every = replace(every, frames=every.frames + np.append(0, ends)[footage.clip_numbers])
        spans = {POOLED: slice(0, len(every))}
        diagonals = {POOLED: max(diagonals.values())} if diagonals else {}

    tracks, names = {}, []
    for scene, span in spans.items():
        if span.stop - span.start >= FEWEST_TRACKS:
            tracks[scene] = every[span]
            names.append(footage.table.select(["clip", "track"]).take(every.bounds[span]))
        else:
            left_out[f"tracks in scenes of under {FEWEST_TRACKS}"] += int(span.stop - span.start)
    if not tracks:
        raise RaysadError(
            f"{footage.source} has no scene with {FEWEST_TRACKS} tracks of {settings.min_points} "
            "points or more, so nothing can be called unusual. --one-scene pools clips."
        )
    scenes = detect(tracks, settings, diagonals, run)
    tables = [_table(who, each) for who, each in zip(names, scenes.values(), strict=True)]
    return Findings(pa.concat_tables(tables), scenes, dict(+left_out))


def _table(names: pa.Table, verdicts: Verdicts) -> pa.Table:
    alarm = verdicts.raw_score > 0
    columns = {
        "clip": names["clip"],
        "track": names["track"],
        "score": _squash(verdicts.raw_score),
        "alarm": alarm,
        "reason": np.where(alarm, verdicts.reason, ""),
        "raw_score": verdicts.raw_score,
    }
    for name, feature in verdicts.features.items():
        columns[f"{name}_score"] = _squash(feature.margin)
        columns[f"{name}_vote"] = feature.margin > 0
        columns[f"{name}_cluster"] = feature.cluster
    return pa.table(columns)


def _squash(margin: np.ndarray) -> np.ndarray:
    """Into 0 to 1, with 0.5 at the threshold, and slowly enough never to round to either end."""
    return expit(np.arcsinh(margin))
