"""On the public sets, where RAYSAD_DATA names them."""

import numpy as np
import pytest

import raysad
from raysad.io.inputs import read_poses
from raysad.pose.settings import RECIPES
from raysad.pose.windows import lay_out
from tests.helpers import train_in_process


def test_avenue_has_the_published_number_of_windows(real_data):
    footage = read_poses(real_data / "HR-Avenue/testing")
    assert (len(footage.clips), len(footage.table)) == (21, 73_464)
    assert len(lay_out(footage, RECIPES["paper"].window).windows) == 62_802


def test_brief_training_finds_avenues_anomalies(real_data):
    model = train_in_process(
        real_data / "HR-Avenue/training", {"train.steps": 500, "train.batch_size": 256}
    )
    testing = real_data / "HR-Avenue/testing"
    measures = raysad.evaluate(raysad.score(model, testing), testing, protocol="hr-avenue")
    assert (measures["frames"], measures["anomalous_frames"]) == (14_708, 3_209)
    assert measures["auroc"] > 0.85


def test_every_sample_converts_to_the_same_poses(real_data):
    def poses(path):
        footage = read_poses(path, frame_size=(856, 480))
        rows = np.column_stack([footage.frames, np.nan_to_num(footage.keypoints()).reshape(-1, 34)])
        return sorted(rows.round(2).tolist())

    if not (samples := list(real_data.glob("samples/*"))):
        pytest.skip("RAYSAD_DATA has no samples")
    for sample in samples:
        np.testing.assert_allclose(
            poses(sample), poses(real_data / "samples/poses.csv"), atol=0.011
        )


def test_every_track_file_scores(real_data):
    files = [*real_data.glob("tracks/*.txt"), *real_data.glob("tracks/*.gz")]
    assert len(files) == 8
    assert all(np.isfinite(raysad.crowd(file).tracks["raw_score"]).all() for file in files)


@pytest.mark.parametrize(("name", "least"), [("casia", 0.92), ("traffic", 0.98)])
def test_labelled_tracks(real_data, name, least):
    results = raysad.crowd(real_data / f"tracks/{name}.csv.gz")
    assert raysad.evaluate(results, real_data / f"tracks/{name}.labels.csv")["auroc"] >= least
