import tracemalloc

import cv2
import numpy as np
import pytest

import raysad
from raysad.crowds.settings import TrackerSettings
from raysad.crowds.tracker import track
from raysad.io.video import write_video
from tests.helpers import moving_squares


def test_the_tracker_follows_what_moves_at_any_picture_size_and_drops_what_does_not():
    pictures = [cv2.resize(p[..., 0], None, fx=3, fy=3) for p in moving_squares(30, odd=False)]
    ids, frames, points = track(pictures, TrackerSettings(longest_side=320), 25)
    same = np.diff(ids) == 0
    velocity = np.diff(points, axis=0)[same] / np.diff(frames)[same, None]
    np.testing.assert_allclose(np.median(velocity, axis=0), [3 * 2, 0], atol=0.1)
    assert ids.max() > 20 and points[:, 1].max() < 3 * 205


def test_the_tracker_keeps_no_pictures():
    def peak(frames):
        tracemalloc.start()
        track((p[..., 0].copy() for p in moving_squares(frames)), TrackerSettings(), 25)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(300) - peak(30) < 270 * 320 * 240 / 10


@pytest.mark.parametrize("as_frames", [False, True])
def test_one_objects_points_do_not_vouch_for_each_other(tmp_path, as_frames):
    source = tmp_path / ("frames" if as_frames else "clip.mp4")
    if as_frames:
        source.mkdir()
        for number, picture in enumerate(moving_squares(130)):
            cv2.imwrite(str(source / f"{number}.png"), picture)
    else:
        write_video(moving_squares(130), source, 25)
    results = raysad.crowd(source, tmp_path / "out")
    moves = results.points.group_by("track", use_threads=False).aggregate(
        [("x", "first"), ("x", "last")]
    )
    backwards = [row["track"] for row in moves.to_pylist() if row["x_last"] < row["x_first"] - 5]
    odd = np.isin(results.tracks["track"].to_numpy(), backwards)
    alarm = results.tracks["alarm"].to_numpy()
    assert odd.sum() > 3 and alarm[odd].mean() > 0.5 and alarm[~odd].mean() < 0.1
    assert "data:image/jpeg" in (tmp_path / "out/report.html").read_text()


def test_a_video_in_which_nothing_moves(tmp_path):
    write_video([next(moving_squares(1))] * 30, tmp_path / "still.mp4", 25)
    with pytest.raises(raysad.RaysadError, match="Nothing moves"):
        raysad.crowd(tmp_path / "still.mp4")


@pytest.mark.parametrize(
    "content", [b"", b"not a video" * 99, b"ffconcat version 1.0\nfile other.mp4\n"]
)
def test_a_file_that_is_no_video(tmp_path, content):
    write_video(moving_squares(60), tmp_path / "other.mp4", 25)
    (tmp_path / "clip.mp4").write_bytes(content)
    with pytest.raises(raysad.RaysadError, match=r"clip\.mp4 is not a video"):
        raysad.crowd(tmp_path / "clip.mp4")


def test_a_cut_off_video_is_tracked_as_far_as_it_goes(tmp_path):
    write_video(moving_squares(130), tmp_path / "clip.mp4", 25)
    content = (tmp_path / "clip.mp4").read_bytes()
    (tmp_path / "clip.mp4").write_bytes(content[: len(content) * 3 // 4])
    assert "cut off" in raysad.crowd(tmp_path / "clip.mp4").summary["notes"][0]
