import gzip

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

import raysad
from raysad.errors import RaysadError
from raysad.io.inputs import read_poses
from raysad.io.tables import write_csv
from raysad.skeleton import COORDINATE_COLUMNS

HEADER = ["clip", "track", "frame", *COORDINATE_COLUMNS]
ROWS = [
    ["café", "007", str(frame), "", "", *(f"{frame + n}.25" for n in range(32))]
    for frame in range(3)
]


def text(rows=ROWS, header=HEADER, delimiter=","):
    return "".join(delimiter.join(row) + "\n" for row in [header, *rows])


def read(tmp_path, content, name="poses.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_poses(tmp_path / name)


def changed(column, value):
    return text(
        [*ROWS[:2], [value if n == HEADER.index(column) else c for n, c in enumerate(ROWS[2])]]
    )


AS_SAVED = {
    "clean": text(),
    "decimal commas": text(delimiter=";").replace(".", ","),
    "quoted decimal commas": text([[f'"{cell}"' for cell in row] for row in ROWS]).replace(
        ".", ","
    ),
    "tabs": text(delimiter="\t"),
    "byte-order mark": text().encode("utf-8-sig"),
    "utf-16": text(delimiter="\t").encode("utf-16"),
    "crlf": text().replace("\n", "\r\n"),
    "header case": text(header=[f" {name.replace('_', ' ').title()}" for name in HEADER]),
    "padded cells": text(delimiter=", "),
    "reordered and extra": text([["x", *row[::-1]] for row in ROWS], ["note", *HEADER[::-1]]),
    "blank rows": text([ROWS[0], [], [""] * len(HEADER), *ROWS[1:]]),
    "title": "Poses, from camera 3\n\n" + text(),
    "unsorted": text(ROWS[::-1]),
    "repeated row": text([*ROWS, ROWS[0]]),
    "missing as NaN": text().replace(",,,", ",NaN,NA,"),
    "missing as zeros": text().replace(",,,", ",0,0,"),
    "id columns": text().replace("track,frame", "track_id,frame_id"),
}


@pytest.mark.parametrize("variant", [*AS_SAVED, "gzip"])
def test_a_table_as_people_save_it(tmp_path, variant):
    if variant == "gzip":
        footage = read(tmp_path, gzip.compress(text().encode()), "poses.csv.gz")
    else:
        footage = read(tmp_path, AS_SAVED[variant])
    assert footage.table.select(["clip", "track", "frame"]).to_pydict() == {
        "clip": ["café"] * 3,
        "track": ["007"] * 3,
        "frame": [0, 1, 2],
    }
    expected = [[np.nan, np.nan, *(frame + n + 0.25 for n in range(32))] for frame in range(3)]
    np.testing.assert_array_equal(footage.keypoints().reshape(3, -1), expected)
    assert footage.left_out == ({"repeated rows": 1} if variant == "repeated row" else {})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no poses"),
        (text([]), "no rows"),
        (text().replace("frame", "time"), "no 'frame' column"),
        (text().replace("left_ear_y", "other"), "no 'left_ear_y' column"),
        (text().replace("clip", "track"), "two columns named 'track'"),
        (text([*ROWS, ROWS[0][:9]]), "row of 9 columns under a header of 37"),
        (changed("left_eye_x", "12px"), "'12px' in column 'left_eye_x', row 3"),
        (changed("left_eye_x", '"1,234"'), "thousands separator"),
        (changed("clip", ""), "row 3 below the header has no clip"),
        (changed("frame", "-1"), "whole numbers"),
        (changed("frame", "1.5"), "whole numbers"),
        (changed("frame", "1000000000000"), "from 0 to 100,000,000"),
        (changed("frame", "99000000"), "runs from 0 to 99,000,000"),
        (text().encode("cp1252"), "not UTF-8"),
        ("track,frame," + ",".join(f"j{n}_x,j{n}_y" for n in range(26)) + "\n", "26 joints"),
    ],
)
def test_a_bad_table_is_named_with_its_cause(tmp_path, content, message):
    with pytest.raises(RaysadError, match=f"poses.csv.*{message}"):
        read(tmp_path, content)


def test_convert_takes_track_tables_and_names_what_one_lacks(tmp_path):
    points = pa.table({"track": ["a", "a"], "frame": [0, 1], "x": [1.0, 2.0], "y": [3.0, 4.0]})
    assert raysad.convert(points)["y"].to_pylist() == [3, 4]
    write_csv(points.drop_columns("y"), tmp_path / "points.csv")
    with pytest.raises(RaysadError, match="A track table has"):
        raysad.convert(tmp_path / "points.csv")


def test_infinite_joints_are_counted_and_left_out(tmp_path):
    footage = read(tmp_path, changed("left_eye_x", "inf"))
    assert footage.left_out == {"joints out of range": 1}
    assert np.isnan(footage.keypoints()[2, 1]).all()


def test_clips_are_named_by_their_files_and_never_merge(tmp_path):
    table = read(tmp_path, text()).table.drop_columns(["clip", "camera"])
    for name in ("door.parquet", "a/poses.parquet", "b/poses.parquet"):
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        parquet.write_table(table, tmp_path / "in" / name)
    names = [clip.name for clip in read_poses(tmp_path / "in").clips]
    assert names == ["a/poses", "b/poses", "door"]


def test_csv_output_holds_no_formulas_and_no_other_change(tmp_path):
    names = ["=1+1", "@x", "-a", "-1", "007", 'a,"b"']
    write_csv(pa.table({"name": names, "alarm": [True, False] * 3}), tmp_path / "out.csv")
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert lines[1:] == ["'=1+1,1", "'@x,0", "'-a,1", "-1,0", "007,1", '"a,""b""",0']
