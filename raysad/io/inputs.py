"""From whatever the user names to checked footage."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from raysad.errors import RaysadError, some_of
from raysad.footage import DEFAULT_FPS, Footage, starts_of
from raysad.io.checks import KEYS, check_poses, check_tracks, in_order
from raysad.io.files import File, PathLike
from raysad.io.formats import FORMATS, Kind, headed
from raysad.io.formats.reading import Part, Reading, first_numbers
from raysad.io.linking import with_identities
from raysad.io.tables import tidy
from raysad.skeleton import BODY_REGIONS, COORDINATE_COLUMNS, JOINTS

Input: TypeAlias = PathLike | pa.Table
"""A file, a folder, a URI, or a table: pyarrow's, or any that `pyarrow.table` accepts."""

DATA_SUFFIXES = (".csv", ".json", ".parquet", ".tsv", ".txt")
VIDEO_SUFFIXES = (
    ".avi",
    ".flv",
    ".m4v",
    ".mkv",
    ".mov",
    ".mp4",
    ".mpeg",
    ".mpg",
    ".ts",
    ".webm",
    ".wmv",
)
MIN_FPS, MAX_FPS = 1, 1000
# Pose results hold a row for every frame between a clip's first pose and its last.
MAX_FRAMES = 20_000_000
MAX_ROWS, MAX_BYTES = 50_000_000, 16 * 2**30


def read_poses(
    poses: Input,
    fps: float | None = None,
    frame_size: tuple[int, int] | None = None,
    format: str | None = None,
) -> Footage:
    footage = read_footage(poses, ("poses",), fps, frame_size, format)
    if sum(clip.length for clip in footage.clips) > MAX_FRAMES:
        longest = max(footage.clips, key=lambda clip: clip.length)
        raise RaysadError(
            f"{footage.source} spans over {MAX_FRAMES:,} frames: clip '{longest.name}' runs from "
            f"{longest.first_frame:,} to {longest.last_frame:,}. Mend a stray number, or split it."
        )
    return footage


def read_tracks(
    tracks: Input,
    fps: float | None = None,
    frame_size: tuple[int, int] | None = None,
    format: str | None = None,
) -> Footage:
    """Tracks, or poses as the paths of their torsos."""
    footage = read_footage(tracks, ("tracks", "poses"), fps, frame_size, format)
    if "x" in footage.table.column_names:
        return footage
    keypoints = footage.keypoints()
    seen = ~np.isnan(keypoints[..., :1])
    torso = seen & np.isin(JOINTS, BODY_REGIONS["torso"])[:, None]
    used = np.where(torso.any(axis=1, keepdims=True), torso, seen)
    x, y = (np.where(used, keypoints, 0).sum(axis=1) / used.sum(axis=1).clip(1)).T
    table = footage.table.select(list(KEYS)).append_column("x", [x]).append_column("y", [y])
    present = seen.any(axis=(1, 2))
    empty = {} if present.all() else {"poses with no joints": int((~present).sum())}
    return replace(footage, table=table.filter(present), left_out=footage.left_out | empty)


def checked_fps(fps: float | None) -> float:
    if fps is not None and not MIN_FPS <= fps <= MAX_FPS:
        raise RaysadError(f"--fps is {fps:g}; it must be from {MIN_FPS} to {MAX_FPS}.")
    return DEFAULT_FPS if fps is None else fps


def read_footage(
    given: Input,
    kinds: tuple[Kind, ...],
    fps: float | None,
    frame_size: tuple[int, int] | None,
    format: str | None,
) -> Footage:
    """The first of `kinds` that the input holds."""
    fps, reading = checked_fps(fps), Reading(frame_size=frame_size)
    if frame_size is not None and not (len(frame_size) == 2 and min(frame_size) > 0):
        raise RaysadError(f"The frame size is {frame_size}; it must be (width, height).")
    if isinstance(given, str | os.PathLike):
        reading.root, source = File.at(given), os.fspath(given)
        kind, parts = _read_files(reading.root, kinds, format, reading)
    else:
        source = "the table"
        table = tidy(pa.table(given), headed.COLUMNS, source)
        kind = "poses" if {*COORDINATE_COLUMNS} & {*table.column_names} else kinds[0]
        parts = iter([Part(source, "clip", table)])
    check = check_poses if kind == "poses" else check_tracks
    table = pa.concat_tables([check(part, reading) for part in parts], promote_options="default")
    if len(table) > MAX_ROWS:
        raise RaysadError(f"{source} has over {MAX_ROWS:,} rows. Split it.")
    if not len(table):
        raise RaysadError(f"{source} holds no {kind}: it has no rows to use.")
    footage = Footage(in_order(table, source, reading), source, fps, frame_size)
    if kind == "tracks":
        _refuse_clashes(footage)
    elif all(np.isnan(table[name].to_numpy()).all() for name in COORDINATE_COLUMNS):
        raise RaysadError(f"{source} holds no poses: every joint is missing.")
    else:
        footage = with_identities(footage, reading)
    return replace(footage, left_out=dict(reading.left_out), notes=tuple(reading.notes))


def _refuse_clashes(footage: Footage) -> None:
    if len(clash := np.flatnonzero(~starts_of(footage.table, "clip", "track", "frame"))):
        clip, _, track, frame = (footage.table[key][clash[0]] for key in KEYS)
        raise RaysadError(
            f"{footage.source}: track '{track}' of clip '{clip}' is in two places in frame "
            f"{frame}. Give each object its own track."
        )


def _read_files(
    root: File, kinds: tuple[Kind, ...], format: str | None, reading: Reading
) -> tuple[Kind, Iterator[Part]]:
    files = root.files()
    alone = files == [root] and root.suffix not in (*VIDEO_SUFFIXES, ".npy")
    candidates = [file for file in files if alone or file.suffix in DATA_SUFFIXES]
    if sum(file.size for file in candidates) > MAX_BYTES:
        raise RaysadError(f"{root} is over {MAX_BYTES >> 30} GiB. Split it.")
    candidates = [file for file in candidates if file.opening.strip()]
    if format is not None and format not in FORMATS:
        raise RaysadError(f"Unknown format '{format}'. Choose from {', '.join(FORMATS)}.")
    found = _by_format(candidates, format) or _best_guess(candidates, kinds[0])
    kind = next((kind for kind in kinds if any(FORMATS[name].kind == kind for name in found)), None)
    if kind is None:
        raise _nothing_to_read(root, files, found, kinds[0])
    found = {name: group for name, group in found.items() if FORMATS[name].kind == kind}
    used = {file.path for group in found.values() for file in group}
    if skipped := [file for file in candidates if file.path not in used]:
        reading.notes.append(f"Skipped, as they hold no {kind}: {some_of(skipped)}.")
    return kind, (
        part for name, group in found.items() for part in FORMATS[name].read(group, reading)
    )


def _by_format(files: list[File], format: str | None) -> dict[str, list[File]]:
    if format not in (None, "table"):
        fitting = [file for file in files if FORMATS[format].fits(file)]
        return {format: fitting or files} if files else {}
    found = defaultdict(list)
    for file in files:
        # Its first row settles it, which matters with tens of thousands of files.
        names = (
            ["morais"]
            if FORMATS["morais"].fits(file)
            else [n for n, f in FORMATS.items() if f.fits(file)]
        )
        if len(names) > 1:
            raise RaysadError(f"{file} could be {' or '.join(names)}. Say which with --format.")
        if names:
            found[names[0]].append(file)
    if "morais" in found:  # a damaged file among them is an error, not something to skip
        folders = {file.path.rpartition("/")[0] for file in found["morais"]}
        taken = {file.path for file in found["morais"]}
        for file in files:
            if (
                file.path not in taken
                and file.path.rpartition("/")[0] in folders
                and file.stem.isdecimal()
            ):
                found["morais"].append(file)
    return found


def _best_guess(files: list[File], kind: Kind) -> dict[str, list[File]]:
    """Where no format fits, the nearest one's reader can say what is wrong."""
    if not files or files[0].suffix == ".json":
        return {}
    if first_numbers(files[0]):
        return {"morais": files[:1]} if kind == "poses" else {}
    return {"table" if kind == "poses" else "track-table": files[:1]}


def _nothing_to_read(
    root: File, files: list[File], found: dict[str, list[File]], kind: Kind
) -> RaysadError:
    suffixes = {file.suffix for file in files}
    if found:
        return RaysadError(
            f"{root} holds tracks ({some_of(found)}), not poses. `raysad crowd` takes them."
        )
    if suffixes & {*VIDEO_SUFFIXES}:
        return RaysadError(
            f"{root} is video, and this command takes poses. "
            "docs/poses-from-video.md shows how to get them."
        )
    if ".npy" in suffixes:
        return RaysadError(
            f"{root} holds labels, not poses. Poses are in "
            "trajectories/<camera>/<clip>/<track>.csv, beside the label folder."
        )
    return RaysadError(f"{root} holds no {kind}. docs/inputs.md lists the files that raysad reads.")
