"""What scores mean, through the Python API."""

import numpy as np
import pyarrow as pa
import pytest

import raysad
from raysad import synthetic
from tests.helpers import pose_table, walker


def person_scores(model, keypoints, **options):
    return raysad.score(model, pose_table(keypoints), **options).people["raw_score"].to_numpy()


@pytest.mark.parametrize("which", ["model", "paper_model"])
def test_moving_a_skeleton_changes_nothing(which, request):
    model, keypoints = request.getfixturevalue(which), walker(40)
    moved = person_scores(model, keypoints + np.array([700, -90]))
    np.testing.assert_allclose(moved, person_scores(model, keypoints), rtol=1e-3)


def test_speeding_a_skeleton_up_raises_its_score(model):
    keypoints = walker(240)
    once, twice, thrice = (person_scores(model, keypoints[::n]).mean() for n in (1, 2, 3))
    assert 1.3 * once < twice < thrice


def test_each_odd_person_is_an_event_with_its_reason(model, odd):
    events = raysad.score(model, odd.poses).events.to_pylist()
    assert {event["track"] for event in events[:3]} == {*synthetic.ODD_KINDS}
    assert {event["track"]: event["reason"] for event in events}["odd_arm"] == "left_arm"


def test_scores_depend_on_neither_row_order_nor_other_clips(model, odd, normal):
    alone = raysad.score(model, odd.poses).frames
    both = pa.concat_tables([odd.poses, normal[:2000]])
    mixed = raysad.score(model, both.take(np.random.default_rng(0).permutation(len(both)))).frames
    np.testing.assert_allclose(mixed["raw_score"][-len(alone) :], alone["raw_score"], rtol=1e-4)


def test_frames_run_from_first_pose_to_last_and_nothing_is_dropped_in_silence(model):
    late = pose_table(walker(2), np.array([300, 301]), track="blip")
    results = raysad.score(
        model, pa.concat_tables([pose_table(walker(50), np.arange(7, 57)), late])
    )
    assert results.frames["frame"].to_pylist() == [*range(7, 302)]
    assert results.frames["people"].to_pylist() == [1] * 50 + [0] * 245
    assert results.summary["not_scored"] == {
        "poses in tracks too short or too incomplete": 2,
        "tracks with no scored pose": 1,
    }


def test_nothing_to_score_is_an_error(model):
    with pytest.raises(raysad.RaysadError, match="no track long"):
        raysad.score(model, pose_table(walker(2)))


def test_calibration_meets_its_rate_on_the_footage_it_saw(model):
    footage = synthetic.scene("more", 360, seed=20).poses
    calibrated = raysad.calibrate(model, footage, false_alarms_per_hour=100)
    assert 6 <= len(raysad.score(calibrated, footage).events) <= 10
    assert len(raysad.score(calibrated, footage, false_alarms_per_hour=1).events) == 0
    assert calibrated.network.weights is model.network.weights


def test_calibration_keeps_to_its_budget(paper_model):
    assert paper_model.calibration.offline.overall.hours * 3600 < 10  # of 36 s held out


def test_settings_that_shaped_the_weights_cannot_change(model, odd):
    with pytest.raises(raysad.RaysadError, match="Train again"):
        raysad.score(model, odd.poses, settings={"network.neighbours": 3})
    with pytest.raises(raysad.RaysadError, match=r"Did you mean 'score\.noise'"):
        raysad.score(model, odd.poses, settings={"score.nose": 3})


@pytest.mark.parametrize("fps", [10, 15, 60])
def test_a_model_scores_other_frame_rates(model, fps):
    keypoints = walker(150)
    times = np.arange(0, 149, 25 / fps)
    resampled = np.apply_along_axis(lambda v: np.interp(times, np.arange(150), v), 0, keypoints)
    ratio = np.median(person_scores(model, resampled, fps=fps)) / np.median(
        person_scores(model, keypoints)
    )
    assert ratio == pytest.approx(1, abs=0.25)


def test_resolution_changes_nothing_once_the_frame_size_is_given(model):
    once = person_scores(model, walker(), frame_size=(1920, 1080))
    np.testing.assert_allclose(
        person_scores(model, 3 * walker(), frame_size=(5760, 3240)), once, rtol=1e-3
    )


def test_a_bad_detection_that_the_estimator_doubts_is_no_alarm(model):
    keypoints = walker(100)
    keypoints[30:70, 9] += 60

    def events(confidence):
        doubt = np.where((np.arange(100) >= 30) & (np.arange(100) < 70), confidence, 0.9)
        return raysad.score(
            model, pose_table(keypoints).append_column("left_wrist_conf", [doubt])
        ).events

    assert events(0.9)["reason"].to_pylist() == ["left_arm"]
    assert len(events(0.1)) == 0
    assert all(
        score < events(0.9)["score"][0].as_py() for score in events(0.25)["score"].to_pylist()
    )


def test_coming_too_close_is_a_reason_but_only_in_a_known_camera_and_picture(model):
    def scored(keypoints, **columns):
        table = pose_table(keypoints)
        for name, value in columns.items():
            table = table.append_column(name, [[value] * len(table)])
        return raysad.score(model, table)

    start = walker(60) - walker(60).min(axis=(0, 1)) + 1
    near = 6 * start
    unknown, known = scored(near, camera="new"), scored(near)
    assert known.people["raw_score"][30].as_py() > 1.3 * unknown.people["raw_score"][30].as_py()
    wider = scored(near + 3000)
    np.testing.assert_allclose(wider.people["raw_score"], unknown.people["raw_score"], rtol=1e-3)
    assert "--frame-size" in wider.summary["notes"][0]
    assert known.events["reason"].to_pylist() == ["too_close"]
