"""On the public sets, where RAYSAD_DATA names them."""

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
    model = train_in_process(real_data / "HR-Avenue/training", {"train.steps": 500})
    testing = real_data / "HR-Avenue/testing"
    measures = raysad.evaluate(raysad.score(model, testing), testing, protocol="hr-avenue")
    assert (measures["frames"], measures["anomalous_frames"]) == (14_708, 3_209)
    assert measures["auroc"] > 0.85
