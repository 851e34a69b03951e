import math

import numpy as np
import pyarrow as pa
import pytest

from raysad.io.inputs import read_poses
from raysad.pose.calibration import AlarmCurve, Thresholds, last_share
from raysad.pose.events import REASONS, find_events, name_regions, squash
from raysad.pose.pooling import pool
from raysad.pose.settings import RECIPES, EventSettings
from raysad.pose.windows import lay_out, timeline_to_score
from tests.helpers import pose_table, walker

PAPER = RECIPES["paper"].changed({"score.smoothing_seconds": 0, "score.delay_seconds": 0})


def pooled(tables, errors, **changes):
    timeline = lay_out(read_poses(pa.concat_tables(tables)), PAPER.window)
    errors = np.array(errors, np.float32)[:, None, None].repeat(7, axis=2)
    assert len(errors) == len(timeline.windows)
    return pool(timeline, errors, PAPER.score.changed(changes))


@pytest.mark.parametrize(("fps", "share"), [(8, 1), (25, 0.45), (60, 0.25)])
def test_a_stride_saves_windows_and_leaves_no_pose_out(fps, share):
    frames = np.flatnonzero(np.random.default_rng(0).random(600) > 0.1)
    footage = read_poses(pose_table(walker(600)[frames], frames), fps=fps)
    every = lay_out(footage, RECIPES["default"].window)
    some = timeline_to_score(footage, RECIPES["default"])
    assert share / 2 < len(some.windows) / len(every.windows) <= share
    covered = some.windows.starts[:, None] + np.arange(some.windows.span)
    assert np.isin(every.rows, covered).all()


def test_a_window_never_hides_a_jump_in_time():
    frames = np.array([0, 1, 2, 4, 5, 6, 1000, 1001])
    windows = lay_out(read_poses(pose_table(walker(8), frames)), PAPER.window).windows
    seen = windows.cut(slice(None))[:, :, 0, 2]
    assert seen.astype(int).tolist() == [[1, 1, 1, 0, 1, 1], [1, 1, 0, 1, 1, 1]]


def test_windows_span_the_same_time_at_any_frame_rate():
    keypoints = np.ones((40, 17, 2)) + np.arange(40)[:, None, None]
    footage = read_poses(pose_table(keypoints), fps=37.5)
    assert lay_out(footage, PAPER.window).windows.cut(slice(1))[0, :, 0, 0].tolist() == [
        1,
        2.5,
        4,
        5.5,
        7,
        8.5,
    ]


@pytest.mark.parametrize(
    ("how", "expected"), [("max", [3, 3, 5, 5, 5, 5, 5, 5]), ("mean", [3, 2, 3, 3, 3, 3, 3, 5])]
)
def test_a_pose_takes_the_windows_that_cover_it(how, expected):
    people, _ = pooled([pose_table(walker(8))], [3, 1, 5], over_windows=how)
    assert people.raw.tolist() == expected


def test_the_papers_frame_score_counts_the_absent_as_zero():
    two = [pose_table(walker(6), track="a"), pose_table(walker(6), np.arange(3, 9), track="b")]
    _, frames = pooled(two, [1, 3])
    expected = [0.5 + math.log(2), 2 + math.log(4 / 2), 1.5 + math.log(4)]
    assert frames.raw[[0, 4, 8]].tolist() == pytest.approx(expected)
    assert frames.people.tolist() == [1, 1, 1, 2, 2, 2, 1, 1, 1]
    assert pooled(two, [1, 3], over_people="max")[1].raw[[0, 4, 8]].tolist() == [1, 3, 3]


def test_scores_near_an_absence_are_zeroed_and_frames_are_delayed():
    two = [pose_table(walker(6), track="a"), pose_table(walker(6), np.arange(3, 9), track="b")]
    people, frames = pooled(
        two, [1, 3], absence_seconds=0.08, over_people="max", delay_seconds=0.04
    )
    assert people.raw.tolist() == [1, 1, 1, 1, 0, 0, 0, 0, 3, 3, 3, 3]
    assert frames.raw.tolist() == [0, 1, 1, 1, 1, 0, 3, 3, 3]


def test_nearby_alarms_merge_and_short_ones_go():
    track, frame = np.repeat([0, 1], 10), np.tile(np.arange(10), 2)
    alarm = np.array([1, 0, 1, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 1], bool)
    found = find_events(track, frame, alarm, EventSettings(min_seconds=3, merge_seconds=1), fps=1)
    assert (found.first.tolist(), found.last.tolist()) == ([0, 10], [2, 12])


def test_score_is_half_at_the_threshold_and_never_clipped():
    scores = squash(np.array([0, 1, 2, 1e3, 1e4]), 2.0)
    assert scores[2] == 0.5
    assert (np.diff(scores) > 0).all() and scores[-1] < 1


def test_a_region_is_named_only_when_it_stands_out():
    oddness = np.array([[1, 1, 9, 1, 2, np.nan], [5, 6, 7, 6, 5, 6]])
    assert [REASONS[n] for n in name_regions(oddness)] == ["left_arm", "whole_body"]


def test_threshold_follows_the_rate_and_a_camera_needs_enough_footage_for_its_own():
    overall = AlarmCurve(hours=1, thresholds=(9, 8, 7, 6, 5), events=(0, 0, 2, 5, 30))
    own = AlarmCurve(hours=0.5, thresholds=(4, 3, 2), events=(0, 3, 4))
    calibration = Thresholds(overall=overall, cameras={"door": own})
    assert [calibration.threshold("door", rate) for rate in (0.5, 1, 2, 5, 6)] == [9, 8, 7, 6, 3]
    assert calibration.threshold("unseen", 6) == 6
    assert "highest normal score" in calibration.shortfall(0.5)
    assert calibration.shortfall(1) is None


def test_every_camera_gives_the_end_of_a_clip_to_calibration():
    tables = [
        pose_table(walker(100), clip=name).append_column("camera", [[name] * 100]) for name in "ab"
    ]
    footage = read_poses(pa.concat_tables(tables))
    assert footage.frames[last_share(footage, 0.095, seed=0)].tolist() == [*range(89, 100)] * 2
