"""The pose report. Events are found here at each stop of its slider, so the page holds no rules."""

import base64
from pathlib import Path
from typing import Any

import numpy as np

from raysad.footage import starts_of, stretches
from raysad.pose.events import REASONS, find_events
from raysad.pose.settings import EventSettings
from raysad.report.figures import REGION_JOINTS, Figures
from raysad.report.page import write_page
from raysad.results import PoseResults
from raysad.skeleton import BONES

# These keep the file to a few megabytes, however long the footage.
LISTED_EVENTS = 300
REPLAYS, REPLAY_SECONDS, REPLAY_FPS, REPLAY_PEOPLE = 200, 6, 12.5, 8
CURVE_POINTS, ALL_CURVE_POINTS = 1500, 1_000_000
LEVELS = [round(0.025 * step, 3) for step in range(6, 39)]
_GRID = 65_534  # 65,535 marks a missing joint


def write_pose_report(results: PoseResults, path: Path) -> None:
    figures = Figures(results)
    levels = _levels(results, figures)
    # The events at the calibrated threshold come first, then those that a lower one would add.
    nearest = sorted(levels, key=lambda level: (level["level"] > 0.5, abs(level["level"] - 0.5)))
    peaks = dict.fromkeys(event["peak"] for level in nearest for event in level["events"])
    data = {
        "fps": results.summary["fps"],
        "bones": BONES,
        "regions": REGION_JOINTS,
        "clips": _curves(results),
        "levels": levels,
        "replays": {peak: _replay(figures, peak) for peak in list(peaks)[:REPLAYS]},
    }
    write_page("poses.html", path, data=data, summary=results.summary, start=LEVELS.index(0.5))


def _packed(values: np.ndarray) -> str:
    """Numbers from 0 to 1, or NaN, in two bytes each."""
    grid = np.nan_to_num(values.clip(0, 1) * _GRID, nan=_GRID + 1)
    return base64.b64encode(grid.round().astype("<u2").tobytes()).decode()


def _curves(results: PoseResults) -> list[dict[str, Any]]:
    frames, curves = results.frames, []
    points = max(20, min(CURVE_POINTS, ALL_CURVE_POINTS // len(results.summary["clips"])))
    for rows in stretches(starts_of(frames, "clip")):
        scores = frames["score"][rows].to_numpy()
        step = -(-len(scores) // points)
        curves.append(
            {
                "name": frames["clip"][rows.start].as_py(),
                "first": frames["frame"][rows.start].as_py(),
                "frames": len(scores),
                "step": step,
                "scores": _packed(np.maximum.reduceat(scores, np.arange(0, len(scores), step))),
            }
        )
    return curves


def _levels(results: PoseResults, figures: Figures) -> list[dict[str, Any]]:
    footage = figures.footage
    settings = EventSettings(**results.summary["settings"]["events"])
    frame_scores, levels = results.frames["score"].to_numpy(), []
    track, frame, scores = footage.track_numbers, footage.frames, figures.scores
    for level in LEVELS:
        every = find_events(track, frame, scores > level, settings, footage.fps)
        peaks = every.peaks(scores)
        worst = np.argsort(-scores[peaks], kind="stable")[:LISTED_EVENTS]
        found, peaks = every[worst], peaks[worst]
        columns = {
            "clip": footage.clip_numbers[peaks].tolist(),
            "track": footage.table["track"].take(peaks).to_pylist(),
            "start": frame[found.first].tolist(),
            "end": frame[found.last].tolist(),
            "score": scores[peaks].round(3).tolist(),
            "reason": [REASONS[n] for n in found.reasons(figures.regions, scores > level)],
            "peak": peaks.tolist(),
        }
        levels.append(
            {
                "level": level,
                "count": len(every),
                "flagged": round(float((frame_scores > level).mean()), 4),
                "events": [
                    dict(zip(columns, row, strict=True))
                    for row in zip(*columns.values(), strict=True)
                ],
            }
        )
    return levels


def _replay(figures: Figures, peak: int) -> dict[str, Any]:
    """The seconds around one pose: that person, and those nearest to them."""
    footage = figures.footage
    clip, moment = footage.clips[footage.clip_numbers[peak]], footage.frames[peak]
    step = max(1, round(footage.fps / REPLAY_FPS))
    offset = footage.frames[clip.rows] - moment
    near = (abs(offset) <= REPLAY_SECONDS * footage.fps / 2) & (offset % step == 0)
    rows = clip.rows.start + np.flatnonzero(near & figures.visible[clip.rows])
    track = footage.track_numbers[rows]
    own = track == footage.track_numbers[peak]
    centres = np.nanmean(figures.keypoints[rows], axis=1)
    distance = np.linalg.norm(
        centres - np.nanmean(figures.keypoints[rows[own]], axis=(0, 1)), axis=1
    )
    closest = list(dict.fromkeys(track[np.argsort(np.where(own, -1, distance))].tolist()))
    rows = rows[np.isin(track, closest[:REPLAY_PEOPLE])]
    corner, size = figures.stage(clip)
    return {
        "aspect": round(float(size[0] / size[1]), 3),
        "step": step,
        "frames": footage.frames[rows].tolist(),
        "own": np.flatnonzero(footage.track_numbers[rows] == footage.track_numbers[peak]).tolist(),
        "scores": _packed(figures.scores[rows]),
        "points": _packed((figures.keypoints[rows] - corner) / size),
    }
