"""The benchmarks' layout: a folder for each clip, and a headerless CSV for each person."""

import posixpath
import re
from collections.abc import Iterator
from itertools import groupby

import numpy as np
import pyarrow as pa
from pyarrow import csv

from raysad.errors import RaysadError
from raysad.footage import DEFAULT_CAMERA
from raysad.io.files import File
from raysad.io.formats.reading import Part, Reading, first_numbers
from raysad.skeleton import COORDINATE_COLUMNS, wrong_joint_count

COLUMNS = ("frame", *COORDINATE_COLUMNS)
# Tracker files have at most this many.
FEWEST_COLUMNS = 11
BATCH_BYTES = 16 * 2**20
# A row between two files, which is cheaper than counting each one's rows.
DIVIDER_FRAME = -1.2345e300
DIVIDER = f"\n{DIVIDER_FRAME}{',' * len(COORDINATE_COLUMNS)}\n".encode()


def fits(file: File) -> bool:
    return first_numbers(file).count(",") + 1 >= FEWEST_COLUMNS


def read(files: list[File], reading: Reading) -> Iterator[Part]:
    below = {*posixpath.commonpath([file.path for file in files]).split("/")}
    if {"training", "testing"} <= {folder for file in files for folder in file.folders} - below:
        raise RaysadError(f"{reading.root} holds both training/ and testing/. Name one of them.")
    # By clip, so that copies of a clip meet, and are counted once.
    batch, size = list[File](), 0
    for _, clip_files in groupby(sorted(files, key=_clip), key=_clip):
        for file in clip_files:
            batch.append(file)
            size += file.size
        if size >= BATCH_BYTES:
            yield Part(str(reading.root), "", _table(batch))
            batch, size = [], 0
    if batch:
        yield Part(str(reading.root), "", _table(batch))


def _table(files: list[File]) -> pa.Table:
    # Tens of thousands of small files parse far faster as one.
    contents = [file.bytes().removeprefix(b"\xef\xbb\xbf") for file in files]
    try:
        table = _parse(DIVIDER.join(contents))
    except pa.ArrowInvalid:
        for file, content in zip(files, contents, strict=True):
            _check(file, content)
        raise
    divides = table["frame"].to_numpy() == DIVIDER_FRAME
    table, owner = table.filter(~divides), np.cumsum(divides)[~divides]
    clips = [_clip(file) for file in files]
    cameras = [clip.partition("_")[0] if "_" in clip else DEFAULT_CAMERA for clip in clips]
    for name, values in (("clip", clips), ("camera", cameras), ("track", [f.stem for f in files])):
        table = table.append_column(name, pa.array(values).take(owner))
    return table


def _parse(content: bytes) -> pa.Table:
    if b" " in content or b"\t" in content:  # the search is slow, and seldom needed
        content = re.sub(rb"(?<![^\r\n])[ \t]+(?![^\r\n])", b"", content)
    return csv.read_csv(
        pa.py_buffer(content + b"\n\n"),
        csv.ReadOptions(column_names=COLUMNS),
        csv.ParseOptions(quote_char=False),
        csv.ConvertOptions(column_types={"frame": pa.float64()}, default_column_type=pa.float32()),
    )


def _check(file: File, content: bytes) -> None:
    widths = [row.count(b",") + 1 for row in content.splitlines() if row.strip()]
    for line, width in enumerate(widths, 1):
        if width != len(COLUMNS):
            if width > len(COLUMNS) and width % 2 and len({*widths}) == 1:
                raise wrong_joint_count(file, f"{width} columns, so {width // 2}")
            raise RaysadError(
                f"{file} has {width} columns in row {line}. Without a header, a row must be the "
                f"frame and 17 x, y pairs: {len(COLUMNS)} columns."
            )
    with file.reading("poses"):
        _parse(content)


def _clip(file: File) -> str:
    """`01/0014/`, `01-0014/` and `00/01_0014/` all hold the clip `01_0014`."""
    *_, camera, clip = ["", "", *file.folders]
    if re.fullmatch(r"\d+-\d+", clip):
        return clip.replace("-", "_")
    return f"{camera}_{clip}" if camera.isdecimal() and clip.isdecimal() else clip
