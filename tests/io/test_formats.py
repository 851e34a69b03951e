import contextlib
import json
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import raysad
from raysad import synthetic
from raysad.errors import RaysadError
from raysad.io.inputs import read_poses, read_tracks
from raysad.io.labels import read_frame_labels
from tests.helpers import pose_table, walker
from tests.io.writers import FRAME_SIZE, POSE_WRITERS, TRACK_ROWS, WITH_IDENTITIES, alphapose

quick = settings(max_examples=15, derandomize=True, deadline=None, database=None)
keys = st.sets(
    st.tuples(st.integers(1, 9).map(str), st.integers(0, 12_000)), min_size=1, max_size=12
)
seeds = st.integers(0, 999)


def random_poses(keys, seed):
    random, poses = np.random.default_rng(seed), []
    for track, frame in sorted(keys):
        keypoints = np.column_stack([random.integers(1, 2000, (17, 2)) / 4, np.full(17, 0.75)])
        keypoints[1:] *= random.random((16, 1)) > 0.3
        poses.append((track, frame, keypoints))
    return poses


@pytest.mark.parametrize("name", POSE_WRITERS)
@quick
@given(keys, seeds)
def test_poses_survive_each_format(name, keys, seed):
    poses = random_poses(keys, seed)
    with tempfile.TemporaryDirectory() as folder:
        footage = read_poses(POSE_WRITERS[name](poses, Path(folder)), frame_size=FRAME_SIZE)
    found = zip(
        footage.table["track"].to_pylist(),
        footage.frames,
        np.nan_to_num(footage.keypoints()),
        strict=True,
    )
    one, other = (
        sorted(
            (track * (name in WITH_IDENTITIES), frame, k[:, :2].tolist())
            for track, frame, k in each
        )
        for each in (found, poses)
    )
    assert one == other
    assert np.nanmax(footage.confidences()) == (1 if name == "morais" else 0.75)


@pytest.mark.parametrize("name", TRACK_ROWS)
@quick
@given(keys, seeds)
def test_tracks_survive_each_format(name, keys, seed):
    rows = [
        (t, f, *(np.random.default_rng([seed, f]).integers(-99, 999, 2) / 4).tolist())
        for t, f in sorted(keys)
    ]
    lines = ["id,frame_id,x,y"] * (name == "table") + [TRACK_ROWS[name](*row) for row in rows]
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "tracks.txt").write_text("\n".join(lines))
        table = read_tracks(folder).table.select(["track", "frame", "x", "y"])
    assert [tuple(row.values()) for row in table.to_pylist()] == rows


DAMAGE = st.lists(
    st.tuples(
        st.floats(0, 1),
        st.integers(0, 40),
        st.sampled_from(
            [
                b"",
                b",",
                b"\n",
                b'"',
                b"\0",
                b"\xff",
                b"null",
                b"1e999",
                b"-",
                b"[]",
                b"{}",
                b"9" * 400,
                b" x",
                b"NaN",
            ]
        ),
    ),
    min_size=1,
    max_size=3,
)


@pytest.mark.parametrize("name", [*POSE_WRITERS, *(f"tracks: {name}" for name in TRACK_ROWS)])
@settings(quick, max_examples=60)
@given(DAMAGE)
def test_any_input_gives_a_table_or_our_own_error(name, damage):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if name in POSE_WRITERS:
            POSE_WRITERS[name](random_poses({("1", 0), ("2", 0)}, 0), folder)
        else:
            rows = [
                TRACK_ROWS[name.removeprefix("tracks: ")]("1", frame, 2, 3) for frame in range(3)
            ]
            (folder / "a.txt").write_text(
                "\n".join(["track,frame,x,y"] * name.endswith("table") + rows)
            )
        file = min(folder.iterdir())
        for where, length, inserted in damage:
            content = file.read_bytes()
            at = int(where * len(content))
            file.write_bytes(content[:at] + inserted + content[at + length :])
        with contextlib.suppress(RaysadError):
            assert raysad.convert(folder, frame_size=FRAME_SIZE)["frame"].null_count == 0


def test_mot_ground_truth_flags_and_unassigned_rows(tmp_path):
    (tmp_path / "gt.txt").write_text("1,1,0,0,4,8,1,1,1\n2,1,0,0,4,8,0,1,1\n3,-1,0,0,4,8,1,1,1\n")
    footage = read_tracks(tmp_path)
    assert footage.frames.tolist() == [0]
    assert footage.left_out == {"rows marked to be ignored": 1, "rows with no track": 1}


def test_where_two_formats_fit_the_message_names_both(tmp_path):
    (tmp_path / "a.txt").write_text("1 1 10 20 4 8 0 -1\n")
    with pytest.raises(RaysadError, match=r"mot or obsmat.*--format"):
        read_tracks(tmp_path)
    assert read_tracks(tmp_path, format="mot").table["x"].to_pylist() == [12]


@pytest.mark.parametrize("joints", [26, 68, 133])
def test_other_skeletons_are_named(tmp_path, joints):
    with pytest.raises(RaysadError, match=f"{joints} joints.*17 COCO"):
        read_poses(alphapose([("1", 0, np.ones((joints, 3)))], tmp_path))


def test_ultralytics_needs_the_frame_size_and_json_its_keys(tmp_path):
    with pytest.raises(RaysadError, match="--frame-size"):
        read_poses(POSE_WRITERS["ultralytics"](random_poses({("1", 0)}, 0), tmp_path))
    (tmp_path / "a.json").write_text(json.dumps([{"image_id": 3}]))
    with pytest.raises(RaysadError, match="lacks 'keypoints'"):
        read_poses(tmp_path / "a.json")


@pytest.mark.parametrize("identity", [None, "", "0"])
def test_people_are_linked_as_they_cross_and_through_a_short_absence(identity):
    east = walker(100) - walker(100)[50].mean(axis=0) + 500
    west, seen = east * (-1, 1) + (1000, 4), np.r_[0:20, 30:100]
    both = pa.concat_tables(
        [pose_table(east[seen], seen, identity or ""), pose_table(west, track=identity or "")]
    )
    footage = read_poses(both.drop_columns("track") if identity is None else both)
    steps = np.diff(footage.keypoints()[:, 11, 0])[np.diff(footage.track_numbers) == 0]
    assert sorted(np.bincount(footage.track_numbers)) == [90, 100]
    assert np.count_nonzero(np.diff(np.sign(steps))) <= 1
    assert "Linked 190 poses" in footage.notes[0]


@pytest.mark.parametrize("step", [1, 2, 3])
def test_a_runner_stays_one_person_at_a_low_frame_rate(step):
    runner = synthetic.figure("runner", 70, np.random.default_rng(0))[0][::step]
    assert not read_poses(pose_table(runner, track=""), fps=25 / step).track_numbers.any()


def test_linking_never_joins_strangers_and_keeps_known_identities():
    one, far = walker(40), walker(40) + 400
    tables = [pose_table(one[:20], track="7"), pose_table(one[20:30], np.arange(20, 30), "")]
    table = read_poses(
        pa.concat_tables([*tables, pose_table(far[30:], np.arange(30, 40), "")])
    ).table
    assert table["track"].to_pylist() == ["7"] * 30 + ["p1"] * 10


def test_typed_label_ranges_include_both_ends(tmp_path):
    (tmp_path / "labels.csv").write_text("Clip; Start frame; End frame\n007; 2; 3\n\nquiet;;\n")
    masks = read_frame_labels(tmp_path / "labels.csv", {"007": 5, "quiet": 2})
    assert {clip: mask.tolist() for clip, mask in masks.items()} == {
        "007": [0, 0, 1, 1, 0],
        "quiet": [0, 0],
    }


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_convert_writes_a_table_that_reads_back_the_same(tmp_path, suffix):
    table = raysad.convert(
        alphapose(random_poses({("1", 0), ("1", 9)}, 0), tmp_path), tmp_path / f"out{suffix}"
    )
    np.testing.assert_equal(
        read_poses(tmp_path / f"out{suffix}").table.to_pydict(), table.to_pydict()
    )
    with pytest.raises(RaysadError, match="--overwrite"):
        raysad.convert(table, tmp_path / f"out{suffix}")
