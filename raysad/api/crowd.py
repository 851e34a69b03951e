"""`raysad crowd`."""

import math
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from raysad.crowds.settings import RECIPES, TrackerSettings
from raysad.crowds.tracker import track
from raysad.crowds.verdicts import Findings, judge
from raysad.errors import RaysadError
from raysad.footage import DEFAULT_CAMERA, Footage
from raysad.io.checks import in_order
from raysad.io.files import File, PathLike
from raysad.io.formats.reading import Reading
from raysad.io.inputs import Input, checked_fps, read_tracks
from raysad.io.output import staged_folder
from raysad.io.results import REPORT, RESULTS_FOLDER, write_results
from raysad.io.settings import from_recipe, gather_changes
from raysad.io.video import Video, find_videos
from raysad.jobs import Runner, run_here
from raysad.placement import Placement
from raysad.progress import log
from raysad.report.crowds import write_crowd_report
from raysad.results import CrowdResults

# Past these, in process takes minutes, and Ray's start-up no longer matters.
VIDEO_BYTES_THAT_REPAY_RAY, POINTS_THAT_REPAY_RAY = 2**30, 20_000_000


@dataclass(frozen=True)
class Tracked:
    """One video's tracks, and what the video said of itself."""

    points: pa.Table
    fps: float
    still: np.ndarray
    cut_off: bool


def crowd(
    source: Input,
    out: PathLike | None = None,
    *,
    one_scene: bool = False,
    recipe: str | None = None,
    config: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int | None = None,
    address: str | None = None,
    workers: int | None = None,
    format: str | None = None,
    fps: float | None = None,
    frame_size: tuple[int, int] | None = None,
    overwrite: bool = False,
) -> CrowdResults:
    """Give each path in video, tracks or poses a score, a verdict and a reason."""
    placement = Placement(address, workers)
    recipe, chosen = from_recipe(
        RECIPES, gather_changes(config, settings, {"recipe": recipe, "seed": seed})
    )
    with staged_folder(out, RESULTS_FOLDER, overwrite) as stage, ExitStack() as stack:
        is_path = isinstance(source, str | os.PathLike)
        videos = find_videos(File.at(source)) if is_path and format is None else {}
        tracked: dict[str, Tracked] = {}
        if videos:
            files = [video.file for video in videos.values()]
            large = len(files) > 1 and sum(file.size for file in files) > VIDEO_BYTES_THAT_REPAY_RAY
            run = stack.enter_context(_runner(placement, large, files[0]))
            jobs = [
                partial(_track, clip, video, chosen.tracker, fps and checked_fps(fps))
                for clip, video in videos.items()
            ]
            tracked = dict(zip(videos, run(jobs, "Tracking"), strict=True))
            footage = _as_footage(tracked, str(source))
        else:
            footage = read_tracks(source, fps, frame_size, format)
            large = len(footage.table) > POINTS_THAT_REPAY_RAY
            run = stack.enter_context(_runner(placement, large))
        diagonals = {clip: math.hypot(*each.still.shape[:2]) for clip, each in tracked.items()}
        findings = judge(footage, chosen, one_scene, diagonals, run)
        results = _results(
            footage, findings, tracked, {"recipe": recipe, "settings": chosen.model_dump()}
        )
        for note in footage.notes:
            log.warning(note)
        if stage:
            write_results(results, stage)
            stills = {clip: each.still for clip, each in tracked.items()}
            write_crowd_report(results, findings, stills, stage / REPORT)
    return results


@contextmanager
def _runner(placement: Placement, large: bool, video: File | None = None) -> Iterator[Runner]:
    if not placement.needs_ray(large):
        yield partial(run_here, threads=placement.workers)
        return
    from raysad.distributed.datasets import runner
    from raysad.distributed.runtime import connected, require_shared

    with connected(placement) as cluster:
        if video:
            require_shared(video, "video")
        yield runner(placement.workers, cluster.cpus)


def _track(clip: str, video: Video, settings: TrackerSettings, fps: float | None) -> Tracked:
    fps = fps or video.fps()
    ids, frames, points = track(video.pictures(), settings, fps)
    columns = {
        "clip": pa.repeat(clip, len(ids)),
        "camera": pa.repeat(DEFAULT_CAMERA, len(ids)),
        "track": pa.array(ids).cast(pa.string()),
        "frame": frames.astype(np.int64),
        "x": points[:, 0].astype(float),
        "y": points[:, 1].astype(float),
    }
    return Tracked(pa.table(columns), fps, next(video.pictures(colour=True)), video.cut_off)


def _as_footage(tracked: Mapping[str, Tracked], source: str) -> Footage:
    points = pa.concat_tables(each.points for each in tracked.values())
    if not len(points):
        raise RaysadError(f"Nothing moves in {source}, so there are no paths to compare.")
    notes = [
        f"{clip} is cut off or damaged; it was tracked up to there."
        for clip, each in tracked.items()
        if each.cut_off
    ]
    notes += [f"Nothing moves in {clip}." for clip, each in tracked.items() if not len(each.points)]
    fps = next(iter(tracked.values())).fps
    return Footage(in_order(points, source, Reading()), source, fps, notes=tuple(notes))


def _results(
    footage: Footage, findings: Findings, tracked: Mapping[str, Tracked], method: dict[str, Any]
) -> CrowdResults:
    size = footage.frame_size and list(footage.frame_size)
    clips = {clip.name: {"fps": footage.fps, "frame_size": size} for clip in footage.clips}
    clips |= {
        clip: {"fps": each.fps, "frame_size": list(each.still.shape[1::-1])}
        for clip, each in tracked.items()
    }
    summary = {
        "detector": "crowd",
        **method,
        "clips": clips,
        "scenes": {
            name: {
                "tracks": len(scene.paths),
                "clusters": {f: len(each.modes) for f, each in scene.features.items()},
            }
            for name, scene in findings.scenes.items()
        },
        "scored": len(findings.tracks),
        "flagged": int(findings.tracks["alarm"].to_numpy().sum()),
        "not_scored": footage.left_out | findings.not_scored,
        "notes": list(footage.notes),
    }
    return CrowdResults(
        findings.tracks.sort_by([("raw_score", "descending")]), footage.table, summary
    )
