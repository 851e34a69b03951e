import numpy as np
import pyarrow as pa
import pytest

from raysad.errors import RaysadError
from raysad.evaluation.frames import evaluate_frames
from raysad.evaluation.protocols import counted_frames
from raysad.results import PoseResults

RAW = [0.1, 0.9, 0.2, 0.1, 0.8, 0.3]
RESULTS = PoseResults(
    frames=pa.table(
        {
            "clip": ["a"] * 6,
            "frame": range(1, 7),
            "raw_score": RAW,
            "unsmoothed_score": [1.0] * 6,
            "alarm": np.array(RAW) > 0.5,
        }
    ),
    people=None,
    events=pa.table({"clip": ["a", "a"], "start_frame": [2, 5], "end_frame": [2, 5]}),
    poses=None,
    summary={"fps": 1},
)


def test_measures_on_a_case_worked_by_hand():
    # Frame 0 is anomalous and outside the results, so it ranks lowest.
    labels = {"a": np.array([1, 0, 1, 1, 0, 0, 0], bool), "unscored": np.ones(9, bool)}
    found = evaluate_frames(RESULTS, labels)
    assert found["auroc"] == pytest.approx((0 + 4 + 2) / 12)
    assert found["average_precision"] == pytest.approx((1 + 2 / 4 + 3 / 7) / 3)
    assert found["unsmoothed_auroc"] == pytest.approx(4 / 12)
    assert (found["precision"], found["recall"]) == (1 / 2, 1 / 3)
    assert (found["events_caught"], found["events"]) == (1, 2)
    assert found["false_alarms_per_hour"] == 3600 / 4
    assert found["clips_without_results"] == ["unscored"]


@pytest.mark.parametrize(
    ("labels", "protocol", "message"),
    [
        ({"a": np.zeros(7, bool)}, None, "AUROC is undefined"),
        ({"b": np.zeros(7, bool)}, None, "No clip has both"),
        ({"a": np.zeros(7, bool)}, "avenue", "Unknown protocol"),
    ],
)
def test_what_cannot_be_evaluated(labels, protocol, message):
    with pytest.raises(RaysadError, match=message):
        evaluate_frames(RESULTS, labels, protocol)


def test_the_avenue_protocol_excludes_the_end_of_a_range():
    assert np.flatnonzero(~counted_frames("hr-avenue", "01_16", 800)).tolist() == [*range(728, 740)]
