"""`raysad render`."""

import os
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow.compute as pc

from raysad.errors import RaysadError, some_of
from raysad.io.files import File, PathLike
from raysad.io.output import staged_file
from raysad.io.results import read_results
from raysad.io.video import Video, find_videos, write_video
from raysad.progress import Advance, log, progress
from raysad.report.video import Stage, skeletons, trails
from raysad.results import PoseResults, Results


def render(
    results: Results | PathLike,
    out: PathLike,
    *,
    clip: str | None = None,
    video: PathLike | None = None,
    overwrite: bool = False,
) -> str:
    """Draw one clip's results as an H.264 video, and give its path."""
    target = File.at(out)
    if not target.name.lower().endswith(".mp4"):
        raise RaysadError(f"{target} must end in .mp4.")
    found, footage = read_results(results), None if video is None else _one_video(File.at(video))
    if footage and footage.file.path == target.path:
        raise RaysadError(f"{target} is the footage itself. Name another file to write.")
    table = found.poses if isinstance(found, PoseResults) else found.points
    clip = _choose(table["clip"].unique().to_pylist(), clip, footage)
    frames = pc.min_max(table.filter(pc.field("clip") == clip)["frame"]).as_py()
    facts = found.summary | found.summary["clips"][clip]
    stage = Stage(footage.pictures(colour=True) if footage else None, facts["frame_size"])
    pictures = (
        skeletons(found, clip, stage)
        if isinstance(found, PoseResults)
        else trails(found, clip, stage)
    )
    fps = footage.fps() if footage and not footage.frames else facts["fps"]
    total = frames["max"] + 1 - (0 if footage else frames["min"])
    with staged_file(out, overwrite) as path, progress("Rendering", total) as advance:
        written = write_video(_counted(pictures, advance), path, fps)
    if written < total:
        log.warning(
            "%s ends at frame %d, but the results run to %d. Is it this clip's?",
            footage and footage.file,
            written - 1,
            total - 1,
        )
    return os.fspath(out)


def _one_video(file: File) -> Video:
    videos = list(find_videos(file).values()) if file.is_folder() else [Video(file.files()[0])]
    if len(videos) != 1:
        raise RaysadError(f"{file} must be one video, or one folder of frames.")
    return videos[0]


def _choose(clips: list[str], asked: str | None, footage: Video | None) -> str:
    if asked is None and len(clips) == 1:
        return clips[0]
    clip = footage.file.stem if asked is None and footage else asked
    if clip not in clips:
        problem = "Say which clip with --clip." if asked is None else f"There is no clip '{asked}'."
        raise RaysadError(f"{problem} The results hold {some_of(clips)}.")
    return clip


def _counted(pictures: Iterable[np.ndarray], advance: Advance) -> Iterator[np.ndarray]:
    for picture in pictures:
        yield picture
        advance(1)
