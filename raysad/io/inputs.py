"""From whatever the user names to checked footage."""

import os
from collections import Counter
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from raysad.errors import RaysadError, some_of
from raysad.footage import DEFAULT_FPS, Footage
from raysad.io import morais
from raysad.io.checks import POSE_COLUMNS, Findings, check_poses, in_order
from raysad.io.files import File, PathLike
from raysad.io.tables import column_names, read_table, tidy
from raysad.skeleton import COORDINATE_COLUMNS

Input: TypeAlias = PathLike | pa.Table
"""A file, a folder, a URI, or a table: pyarrow's, or any that `pyarrow.table` accepts."""

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet")
VIDEO_SUFFIXES = (".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".ts", ".webm", ".wmv")
MIN_FPS, MAX_FPS = 1, 1000
# Results hold a row for every frame between a clip's first pose and its last.
MAX_FRAMES = 20_000_000


def read_poses(
    poses: Input, fps: float | None = None, frame_size: tuple[int, int] | None = None
) -> Footage:
    fps = DEFAULT_FPS if fps is None else fps
    if not MIN_FPS <= fps <= MAX_FPS:
        raise RaysadError(f"--fps is {fps:g}; it must be from {MIN_FPS} to {MAX_FPS}.")
    findings = Findings()
    if isinstance(poses, str | os.PathLike):
        source = str(poses)
        parts = _read_files(File.at(poses), findings)
    else:
        source = "the table"
        parts = iter([(source, "clip", tidy(pa.table(poses), POSE_COLUMNS, source))])
    checked = [check_poses(table, name, clip, findings) for name, clip, table in parts]
    table = pa.concat_tables(checked, promote_options="default")
    if all(np.isnan(table[name].to_numpy()).all() for name in COORDINATE_COLUMNS):
        raise RaysadError(
            f"{source} holds no poses: {'every joint is missing' if table else 'it has no rows'}."
        )
    table = in_order(table, source, findings)
    footage = Footage(
        table, source, fps, frame_size, dict(findings.left_out), tuple(findings.notes)
    )
    if sum(clip.length for clip in footage.clips) > MAX_FRAMES:
        longest = max(footage.clips, key=lambda clip: clip.length)
        raise RaysadError(
            f"{source} spans over {MAX_FRAMES:,} frames: clip '{longest.name}' runs from "
            f"{longest.first_frame:,} to {longest.last_frame:,}. Mend a stray number, or split it."
        )
    return footage


def _read_files(root: File, findings: Findings) -> Iterator[tuple[str, str, pa.Table]]:
    """Each table's name for messages, its default clip, and the table."""
    files = root.files()
    candidates = [file for file in files if file.suffix in TABLE_SUFFIXES]
    if files == [root] and root.suffix not in (*VIDEO_SUFFIXES, ".npy"):
        candidates = files
    headerless = [file for file in candidates if morais.fits(file)]
    taken = {file.path for file in headerless}
    others = [file for file in candidates if file.path not in taken and file.head.strip()]
    tables = [
        file for file in others if {*column_names(file, POSE_COLUMNS)} & {*COORDINATE_COLUMNS}
    ]
    if not headerless and not tables:
        tables = others[:1]  # its reader says what is wrong with it
    if not headerless and not tables:
        raise _nothing_to_read(root, files)
    if skipped := [file for file in others if file not in tables]:
        findings.notes.append(f"Skipped, as they hold no poses: {some_of(skipped)}.")
    if headerless:
        yield str(root), root.stem, morais.read(headerless)
    stems = Counter(file.stem for file in tables)
    for file in tables:
        clip = file.stem if stems[file.stem] == 1 else file.path[len(root.path) + 1 :]
        yield str(file), clip, read_table(file, POSE_COLUMNS)


def _nothing_to_read(root: File, files: list[File]) -> RaysadError:
    suffixes = {file.suffix for file in files}
    if suffixes & {*VIDEO_SUFFIXES}:
        return RaysadError(
            f"{root} is video, and this command takes poses. docs/inputs.md shows how to get them."
        )
    if ".npy" in suffixes:
        return RaysadError(
            f"{root} holds labels, not poses. Poses are in "
            "trajectories/<camera>/<clip>/<track>.csv, beside the label folder."
        )
    return RaysadError(f"{root} holds no poses. docs/inputs.md lists the files that raysad reads.")
