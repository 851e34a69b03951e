"""The checks that every input passes, whichever reader made its table."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from raysad.errors import RaysadError
from raysad.footage import DEFAULT_CAMERA, starts_of
from raysad.io.tables import numbers, require, texts
from raysad.skeleton import CONFIDENCE_COLUMNS, COORDINATE_COLUMNS, JOINTS

MAX_FRAME = 100_000_000
MAX_COORDINATE = 1e9
KEYS = ("clip", "camera", "track", "frame")
POSE_COLUMNS = frozenset((*KEYS, *COORDINATE_COLUMNS, *CONFIDENCE_COLUMNS))
ALIASES = {"track": ("track_id", "person_id", "id"), "frame": ("frame_id",)}
POSE_LAYOUT = (
    "A pose table has track, frame, and nose_x, nose_y ... right_ankle_y for the 17 COCO joints: "
    "see docs/inputs.md."
)


@dataclass
class Findings:
    """What reading changed or set aside, so that nothing happens in silence."""

    left_out: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    def count(self, cause: str, which: np.ndarray) -> None:
        if which.any():
            self.left_out[cause] += int(which.sum())


def wrong_joint_count(source: object, found: object) -> RaysadError:
    return RaysadError(
        f"{source} has {found} joints a pose. raysad takes the 17 COCO joints, and OpenPose's "
        "COCO-18 and BODY_25."
    )


def check_poses(table: pa.Table, source: str, clip: str, findings: Findings) -> pa.Table:
    """Typed columns, with NaN for both coordinates of a missing joint."""
    joints = sum(bool(re.search(r"(^|_)x(_?\d+)?$", name)) for name in table.column_names)
    if joints > 1 and joints != len(JOINTS) and not {*COORDINATE_COLUMNS} & {*table.column_names}:
        raise wrong_joint_count(source, joints)
    require(table, COORDINATE_COLUMNS, source, POSE_LAYOUT)
    table, columns = check_keys(table, source, clip, POSE_LAYOUT)
    confidences = {}
    for joint in JOINTS:
        x, y = (numbers(table, f"{joint}_{axis}", source) for axis in "xy")
        wild = np.maximum(abs(x), abs(y)) > MAX_COORDINATE
        findings.count("joints out of range", wild)
        missing = wild | np.isnan(x) | np.isnan(y) | ((x == 0) & (y == 0))
        if (name := f"{joint}_conf") in table.column_names:
            confidence = numbers(table, name, source)
            missing |= confidence <= 0
            confidences[name] = np.where(missing, 0, confidence.clip(max=1)).astype(np.float32)
        for axis, values in zip("xy", (x, y), strict=True):
            columns[f"{joint}_{axis}"] = np.where(missing, np.nan, values).astype(np.float32)
    return pa.table(columns | confidences)


def check_keys(
    table: pa.Table, source: str, clip: str, layout: str
) -> tuple[pa.Table, dict[str, pa.ChunkedArray | np.ndarray]]:
    """The table without its blank rows, and those rows' clip, camera, track and frame."""
    for name, aliases in ALIASES.items():
        found = [other for other in (name, *aliases) if other in table.column_names]
        table = table.rename_columns({found[0]: name} if found else {})
    require(table, ("track", "frame"), source, layout)
    table = without_blank_rows(table, "track", source)
    keys = {name: texts(table, name, source) for name in KEYS[:3] if name in table.column_names}
    for name, values in list(keys.items()):
        empty = pc.equal(values, "")
        if name != "track" and pc.all(empty).as_py():
            del keys[name]
        elif (row := pc.index(empty, True).as_py()) >= 0:
            raise RaysadError(f"{source}: row {row + 1} below the header has no {name}.")
    camera = keys.get("camera", pa.chunked_array([pa.repeat(DEFAULT_CAMERA, len(table))]))
    if "clip" not in keys:
        keys["clip"] = pa.chunked_array([pa.repeat(clip, len(table))])
        if pc.count_distinct(camera).as_py() > 1:
            keys["clip"] = pc.binary_join_element_wise(keys["clip"], camera, "_")
    frame = frame_numbers(table, "frame", source)
    return table, {"clip": keys["clip"], "camera": camera, "track": keys["track"], "frame": frame}


def without_blank_rows(table: pa.Table, key: str, source: str) -> pa.Table:
    """Spreadsheets save a blank row as a row of empty cells."""
    suspects = np.flatnonzero(pc.equal(texts(table, key, source), "").to_numpy())
    if not len(suspects):
        return table
    cells = table.take(suspects).rename_columns([str(n) for n in range(table.num_columns)])
    filled = [
        pc.not_equal(texts(cells, name, source), "").to_numpy() for name in cells.column_names
    ]
    keep = np.ones(len(table), bool)
    keep[suspects] = np.any(filled, axis=0)
    return table.filter(keep)


def frame_numbers(table: pa.Table, name: str, source: str) -> np.ndarray:
    frames = numbers(table, name, source)
    valid = (frames >= 0) & (frames <= MAX_FRAME) & (frames == np.floor(frames))
    if not valid.all():
        raise RaysadError(
            f"{source} has {name} '{table[name][int(valid.argmin())]}'. Frames are whole numbers "
            f"from 0 to {MAX_FRAME:,}, counted from the start of the video."
        )
    return frames.astype(np.int64)


def in_order(table: pa.Table, source: str, findings: Findings) -> pa.Table:
    """Sorted by clip, track and frame, with one row for each."""
    order = np.lexsort([table["frame"].to_numpy(), _ranks(table["track"]), _ranks(table["clip"])])
    table = table.combine_chunks()
    if (np.diff(order) != 1).any():
        table = table.take(order)
    if len(mixed := np.flatnonzero(starts_of(table, "camera") & ~starts_of(table, "clip"))):
        raise RaysadError(
            f"{source}: clip '{table['clip'][mixed[0]]}' has two cameras. Give each its own clip."
        )
    first = starts_of(table, "clip", "track", "frame")
    if first.all():
        return table
    repeats = np.flatnonzero(~first)
    for column in table.drop_columns(list(KEYS)).columns:
        one, other = column.take(repeats).to_numpy(), column.take(repeats - 1).to_numpy()
        if len(differ := repeats[(one != other) & ~(np.isnan(one) & np.isnan(other))]):
            clip, _, track, frame = (table[key][differ[0]] for key in KEYS)
            raise RaysadError(
                f"{source}: track '{track}' of clip '{clip}' is in two places in frame {frame}. "
                "Give each its own track."
            )
    findings.count("repeated rows", ~first)
    return table.filter(first)


def _ranks(names: pa.ChunkedArray) -> np.ndarray:
    """Sorting these is several times faster than sorting the text."""
    return pc.index_in(names, names.unique().sort()).to_numpy()
