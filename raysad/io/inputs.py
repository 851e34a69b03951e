"""From whatever the user names to checked footage."""

import math
import os
from collections.abc import Iterator
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from raysad.errors import RaysadError
from raysad.footage import DEFAULT_FPS, Footage, starts_of
from raysad.io.checks import KEYS, check_poses, check_tracks, in_order
from raysad.io.detection import detect
from raysad.io.files import File, PathLike
from raysad.io.formats import FORMATS, headed
from raysad.io.formats.reading import Kind, Part, Reading
from raysad.io.linking import with_identities
from raysad.io.tables import tidy
from raysad.skeleton import BODY_REGIONS, COORDINATE_COLUMNS, JOINTS

Input: TypeAlias = PathLike | pa.Table
"""A file, a folder, a URI, or a table: pyarrow's, or any that `pyarrow.table` accepts."""

MIN_FPS, MAX_FPS = 1, 1000
# Pose results hold a row for every frame between a clip's first pose and its last.
MAX_FRAMES = 20_000_000
MAX_ROWS = 50_000_000


def read_poses(
    poses: Input,
    fps: float | None = None,
    frame_size: tuple[int, int] | None = None,
    format: str | None = None,
) -> Footage:
    return within_span(read_footage(poses, ("poses",), fps, frame_size, format))


def within_span(footage: Footage) -> Footage:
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
    return next(read_batches(given, kinds, fps, frame_size, format, rows=math.inf))


def read_batches(
    given: Input,
    kinds: tuple[Kind, ...],
    fps: float | None,
    frame_size: tuple[int, int] | None,
    format: str | None,
    rows: float,
) -> Iterator[Footage]:
    """The input in batches of whole files or clips, each closed once it has `rows` rows."""
    fps, reading = checked_fps(fps), Reading(frame_size=frame_size)
    if frame_size is not None and not (len(frame_size) == 2 and min(frame_size) > 0):
        raise RaysadError(f"The frame size is {frame_size}; it must be (width, height).")
    if isinstance(given, str | os.PathLike):
        reading.root = File.at(given)
        source = str(reading.root)
        kind, found = detect(reading.root, kinds, format, reading)
        parts = (
            part for name, files in found.items() for part in FORMATS[name].read(files, reading)
        )
    else:
        source = "the table"
        table = tidy(pa.table(given), headed.COLUMNS, source)
        kind = headed.likely_kind(table.column_names, kinds)
        parts = (part for part in [Part(source, "clip", table)])
    check = check_poses if kind == "poses" else check_tracks
    tables, count, given_any = list[pa.Table](), 0, False
    for part in parts:
        tables.append(check(part, reading))
        if (count := count + len(tables[-1])) > MAX_ROWS:
            raise RaysadError(f"{source} has over {MAX_ROWS:,} rows. Split it.")
        if count >= rows:
            yield _footage(tables, kind, source, fps, reading)
            count, given_any = 0, True
    if count:
        yield _footage(tables, kind, source, fps, reading)
    elif not given_any:
        raise RaysadError(f"{source} holds no {kind}: it has no rows to use.")


def _footage(
    tables: list[pa.Table], kind: Kind, source: str, fps: float, reading: Reading
) -> Footage:
    """Takes the tables, and what `reading` has noted so far."""
    table = pa.concat_tables(tables, promote_options="default").combine_chunks()
    tables.clear()
    footage = Footage(in_order(table, source, reading), source, fps, reading.frame_size)
    if kind == "tracks":
        _refuse_clashes(footage)
    elif all(np.isnan(table[name].to_numpy()).all() for name in COORDINATE_COLUMNS):
        raise RaysadError(f"{source} holds no poses: every joint is missing.")
    else:
        footage = with_identities(footage, reading)
    footage = replace(footage, left_out=dict(reading.left_out), notes=tuple(reading.notes))
    reading.left_out.clear()
    reading.notes.clear()
    return footage


def _refuse_clashes(footage: Footage) -> None:
    if len(clash := np.flatnonzero(~starts_of(footage.table, "clip", "track", "frame"))):
        clip, _, track, frame = (footage.table[key][clash[0]] for key in KEYS)
        raise RaysadError(
            f"{footage.source}: track '{track}' of clip '{clip}' is in two places in frame "
            f"{frame}. Give each object its own track."
        )
