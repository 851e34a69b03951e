import subprocess
import sys

import numpy as np
import pytest

import raysad
from raysad import synthetic
from raysad.io.inputs import read_poses
from raysad.pose.events import find_events
from raysad.pose.evidence import window_scores
from raysad.pose.pooling import pool_from_the_past
from raysad.pose.windows import lay_out
from tests.helpers import as_frames, walker


@pytest.mark.parametrize("fps", [25, 10])
def test_the_stream_gives_the_scores_and_events_that_calibration_counts(model, odd, fps):
    gappy = odd.poses.filter(np.random.default_rng(0).random(len(odd.poses)) > 0.2)
    scorer = raysad.StreamScorer(model, fps=fps)
    replies = [scorer.update(**message) for message in as_frames(gappy)] + [scorer.update(9999, [])]
    live = {
        (p["track"], r["frame"]): p for r in replies for p in r["people"] if p["score"] is not None
    }

    footage = read_poses(gappy, fps=fps)
    timeline = lay_out(footage, model.settings.window)
    errors = model.network.scorer()(timeline.windows)
    scores, _ = window_scores(timeline, errors, model.network.expectation)
    poses, raw = pool_from_the_past(timeline, scores, model.settings)
    keys = list(
        zip(
            footage.table["track"].take(poses).to_pylist(),
            footage.frames[poses].tolist(),
            strict=True,
        )
    )
    assert live.keys() == {*keys}
    np.testing.assert_allclose([live[key]["raw_score"] for key in keys], raw, rtol=1e-3)

    alarm = np.array([live[key]["alarm"] for key in keys])
    found = find_events(
        footage.track_numbers[poses], footage.frames[poses], alarm, model.settings.events, fps
    )
    ended = {
        (e["track"], e["start_frame"], e["end_frame"])
        for r in replies
        for e in r["events"]
        if e["type"] == "end"
    }
    assert ended == {
        (*keys[first], keys[last][1]) for first, last in zip(found.first, found.last, strict=True)
    }
    assert fps != 25 or {track for track, *_ in ended} >= {*synthetic.ODD_KINDS}


def test_people_who_left_are_forgotten(model):
    scorer, pose = raysad.StreamScorer(model), walker(1)[0]
    for frame in range(300):
        scorer.update(frame, [{"track": frame, "keypoints": pose}])
    assert len(scorer._stream) < 30


def test_a_paper_model_says_that_it_is_too_slow(paper_model):
    with pytest.raises(raysad.RaysadError, match="too slow to stream"):
        raysad.StreamScorer(paper_model)


def test_it_needs_no_ray():
    code = "import sys, raysad; raysad.StreamScorer; assert 'ray' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
