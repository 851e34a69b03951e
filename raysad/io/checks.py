"""The checks that every input passes, whichever reader made its table."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from raysad.errors import RaysadError
from raysad.footage import DEFAULT_CAMERA, starts_of
from raysad.io.formats.reading import Part, Reading
from raysad.io.tables import numbers, require, texts
from raysad.skeleton import COORDINATE_COLUMNS, JOINTS, wrong_joint_count

MAX_FRAME = 100_000_000
MAX_COORDINATE = 1e9
KEYS = ("clip", "camera", "track", "frame")
ALIASES = {"track": ("track_id", "person_id", "id"), "frame": ("frame_id",)}
POSE_LAYOUT = (
    "A pose table has track, frame, and nose_x, nose_y ... right_ankle_y for the 17 COCO joints: "
    "see docs/inputs.md."
)
TRACK_LAYOUT = "A track table has track, frame, x and y: see docs/inputs.md."


def is_missing(x: np.ndarray, y: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """Every way in which estimators say that they did not see a joint."""
    return np.isnan(x) | np.isnan(y) | ((x == 0) & (y == 0)) | (confidence <= 0)


def check_poses(part: Part, reading: Reading) -> pa.Table:
    """Typed columns, with NaN for both coordinates of a missing joint, and '' for no identity."""
    source, _, table = part
    joints = sum(bool(re.search(r"(^|_)x(_?\d+)?$", name)) for name in table.column_names)
    if joints > 1 and joints != len(JOINTS) and not {*COORDINATE_COLUMNS} & {*table.column_names}:
        raise wrong_joint_count(source, joints)
    require(table, COORDINATE_COLUMNS, source, POSE_LAYOUT)
    table, columns = check_keys(part, POSE_LAYOUT, needs_track=False)
    confidences = {}
    for joint in JOINTS:
        x, y = (numbers(table, f"{joint}_{axis}", source) for axis in "xy")
        wild = np.maximum(abs(x), abs(y)) > MAX_COORDINATE
        reading.count("joints out of range", wild)
        name = f"{joint}_conf"
        confidence = numbers(table, name, source) if name in table.column_names else np.ones(1)
        missing = wild | is_missing(x, y, confidence)
        if name in table.column_names:
            confidences[name] = np.where(missing, 0, confidence.clip(max=1)).astype(np.float32)
        for axis, values in zip("xy", (x, y), strict=True):
            columns[f"{joint}_{axis}"] = np.where(missing, np.nan, values).astype(np.float32)
    return pa.table(columns | confidences)


def check_tracks(part: Part, reading: Reading) -> pa.Table:
    require(part.table, ("x", "y"), part.source, TRACK_LAYOUT)
    table, columns = check_keys(part, TRACK_LAYOUT, needs_track=True)
    x, y = (numbers(table, axis, part.source) for axis in "xy")
    known = np.maximum(abs(x), abs(y)) <= MAX_COORDINATE
    reading.count("points missing or out of range", ~known)
    return pa.table(columns | {"x": x, "y": y}).filter(known)


def check_keys(
    part: Part, layout: str, needs_track: bool
) -> tuple[pa.Table, dict[str, pa.ChunkedArray | np.ndarray]]:
    """The table without its blank rows, and those rows' clip, camera, track and frame."""
    source, clip, table = part
    for name, aliases in ALIASES.items():
        found = [other for other in (name, *aliases) if other in table.column_names]
        table = table.rename_columns({found[0]: name} if found else {})
    require(table, ("frame", "track") if needs_track else ("frame",), source, layout)
    table = without_blank_rows(table, "frame", source)
    keys = {name: texts(table, name, source) for name in KEYS[:3] if name in table.column_names}
    for name, values in list(keys.items()):
        empty = pc.equal(values, "")
        if name != "track" and pc.all(empty).as_py():
            del keys[name]
        elif (needs_track or name != "track") and (row := pc.index(empty, True).as_py()) >= 0:
            raise RaysadError(f"{source}: row {row + 1} below the header has no {name}.")
    keys.setdefault("track", pa.chunked_array([pa.repeat("", len(table))]))
    camera = keys.get("camera", pa.chunked_array([pa.repeat(DEFAULT_CAMERA, len(table))]))
    if "clip" not in keys:
        keys["clip"] = pa.chunked_array([pa.repeat(clip, len(table))])
        if pc.count_distinct(camera).as_py() > 1:
            keys["clip"] = pc.binary_join_element_wise(keys["clip"], camera, "_")
    frame = frame_numbers(table, "frame", source)
    return table, {"clip": keys["clip"], "camera": camera, "track": keys["track"], "frame": frame}


def without_blank_rows(table: pa.Table, key: str, source: str) -> pa.Table:
    """Spreadsheets save a blank row as a row of empty cells."""
    suspects = np.flatnonzero(np.isnan(numbers(table, key, source)))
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


def in_order(table: pa.Table, source: str, reading: Reading) -> pa.Table:
    """Sorted by clip, track and frame, without rows that say the same twice."""
    order = np.lexsort([table["frame"].to_numpy(), _ranks(table["track"]), _ranks(table["clip"])])
    if (np.diff(order) != 1).any():
        table = table.take(order)
    if len(mixed := np.flatnonzero(starts_of(table, "camera") & ~starts_of(table, "clip"))):
        raise RaysadError(
            f"{source}: clip '{table['clip'][mixed[0]]}' has two cameras. Give each its own clip."
        )
    first = starts_of(table, "clip", "track", "frame")
    shared = np.flatnonzero(~(first & np.append(first[1:], True)))
    if not len(shared):
        return table
    values = [column.take(shared).to_numpy() for column in table.drop_columns(list(KEYS)).columns]
    rows = np.nan_to_num(np.column_stack([np.cumsum(first)[shared], *values]), nan=np.inf)
    # By their bytes: sorting rows of 35 numbers one field at a time is far slower.
    _, kept = np.unique(rows.view(f"V{rows[0].nbytes}").ravel(), return_index=True)
    repeated = np.zeros(len(table), bool)
    repeated[np.delete(shared, kept)] = True
    reading.count("repeated rows", repeated)
    return table.filter(~repeated)


def _ranks(names: pa.ChunkedArray) -> np.ndarray:
    """Sorting these is several times faster than sorting the text."""
    return pc.index_in(names, names.unique().sort()).to_numpy()
