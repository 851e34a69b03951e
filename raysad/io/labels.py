"""Which frames or tracks are anomalous. Only evaluation reads these."""

import io
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from raysad.errors import RaysadError
from raysad.io.checks import frame_numbers
from raysad.io.files import File, PathLike
from raysad.io.inputs import MAX_FRAMES
from raysad.io.tables import column_names, read_table, require, texts

RANGE_COLUMNS, TRACK_COLUMNS = ("clip", "start_frame", "end_frame"), ("clip", "track", "anomalous")
TRUTHS = {
    "1": True,
    "1.0": True,
    "true": True,
    "yes": True,
    "0": False,
    "0.0": False,
    "false": False,
    "no": False,
}


def read_frame_labels(where: PathLike, lengths: Mapping[str, int]) -> dict[str, np.ndarray]:
    """For each clip, a truth value for every frame from 0.

    A table of ranges does not say how long clips are, so `lengths` does. It lists only anomalies,
    so a clip that it does not name is all normal.
    """
    root = File.at(where)
    files = root.files()
    masks: dict[str, np.ndarray] = {}
    for file in files:
        if file.suffix == ".npy":
            mask = _read_mask(file)
            if not np.array_equal(masks.setdefault(file.stem, mask), mask):
                raise RaysadError(f"{root} holds two different {file.name}. Name one set's folder.")
    if masks:
        return masks
    if root.is_folder():
        files = [
            f
            for f in files
            if f.suffix == ".csv" and "start_frame" in column_names(f, RANGE_COLUMNS)
        ]
    if len(files) != 1:
        raise RaysadError(
            f"{root} must hold a <clip>.npy for each clip, or one CSV of "
            "clip,start_frame,end_frame."
        )
    return _read_ranges(files[0], lengths)


def _read_ranges(file: File, lengths: Mapping[str, int]) -> dict[str, np.ndarray]:
    table, source = read_table(file, RANGE_COLUMNS), str(file)
    if "clip" not in table.column_names and len(lengths) == 1:
        table = table.append_column("clip", pa.repeat(next(iter(lengths)), len(table)))
    require(table, RANGE_COLUMNS, source, "Frame labels are clip,start_frame,end_frame.")
    # A clip with no range is how a person says that it is normal.
    start, end = (pc.not_equal(texts(table, name, source), "") for name in RANGE_COLUMNS[1:])
    table = table.filter(pc.or_(start, end))
    starts, ends = (frame_numbers(table, name, source).tolist() for name in RANGE_COLUMNS[1:])
    ranges = list(zip(texts(table, "clip", source).to_pylist(), starts, ends, strict=True))
    needed = dict(lengths)
    for clip, first, last in ranges:
        if not clip or last < first:
            raise RaysadError(
                f"{file}: the range {first} to {last} needs a clip, and must run forwards."
            )
        needed[clip] = max(needed.get(clip, 0), last + 1)
    if sum(needed.values()) - sum(lengths.values()) > MAX_FRAMES:
        raise RaysadError(
            f"{file} runs to frame {max(ends):,}, far past the results. Mend that row."
        )
    masks = {clip: np.zeros(length, bool) for clip, length in needed.items()}
    for clip, first, last in ranges:
        masks[clip][first : last + 1] = True
    return masks


def read_track_labels(where: PathLike) -> dict[tuple[str | None, str], bool]:
    """By clip and track. The clip is None where the file names none."""
    file = File.at(where)
    layout = "Labels for crowd results are one CSV of track,anomalous."
    if file.is_folder() or file.suffix == ".npy":
        raise RaysadError(f"{file} is not a table. {layout}")
    table, source = read_table(file, TRACK_COLUMNS), str(file)
    require(table, TRACK_COLUMNS[1:], source, layout)
    clips = (
        texts(table, "clip", source).to_pylist()
        if "clip" in table.column_names
        else [None] * len(table)
    )
    labels: dict[tuple[str | None, str], bool] = {}
    for clip, track, typed in zip(
        clips, *(texts(table, name, source).to_pylist() for name in TRACK_COLUMNS[1:]), strict=True
    ):
        if not (clip or track or typed):
            continue
        if (truth := TRUTHS.get(typed.lower())) is None:
            raise RaysadError(f"{file}: track '{track}' is labelled '{typed}'. Use 1 or 0.")
        if labels.setdefault((clip or None, track), truth) != truth:
            raise RaysadError(f"{file}: track '{track}' is labelled both ways.")
    return labels


def _read_mask(file: File) -> np.ndarray:
    with file.reading("a NumPy array"):
        mask = np.atleast_1d(np.load(io.BytesIO(file.bytes())).squeeze())
    if mask.ndim != 1 or not np.isin(mask, (0, 1)).all():
        raise RaysadError(f"{file} must hold one 0 or 1 for each frame.")
    return mask.astype(bool)
