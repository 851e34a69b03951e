import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from raysad.errors import RaysadError
from raysad.io import tables
from raysad.io.inputs import read_batches, read_poses
from raysad.pose import planted, search
from raysad.pose.preparation import prepare
from raysad.pose.settings import PoseSettings
from raysad.pose.windows import Windows


def test_the_space_can_be_changed_narrowed_and_added_to():
    own, searched = search.split_changes(
        {
            "network.regions": 3,
            "tune.space.train.puzzle_weight": None,
            "tune.space.network.neighbours.high": 20,
            "tune.space.network.puzzle": ["inter", "intra"],
        }
    )
    assert own == {"network.regions": 3}
    assert [*searched.space] == ["train.forecast_weight", "network.neighbours", "network.puzzle"]
    assert searched.space["network.neighbours"] == search.Range(low=2, high=20)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tune.space.network.neighbors": [1]}, "Did you mean"),
        ({"tune.space.network.regions.high": 99}, "network.regions"),
        ({"tune.space.network.regions.high": 1}, "low < high"),
        ({"tune.share": 1}, "tune.share"),
    ],
)
def test_a_bad_space_fails_before_any_trial(changes, message):
    with pytest.raises(RaysadError, match=message):
        search.check(search.split_changes(changes)[1], PoseSettings())


def test_a_trained_model_finds_planted_anomalies(model, normal):
    cut, odd = planted.plant(read_poses(normal), model.settings.window, seed=0)
    scores = model.network.scorer()(Windows.of_cut(cut))[:, 0, 0]
    assert odd.mean() == 0.5
    assert np.median(scores[odd]) > np.quantile(scores[~odd], 0.9)


def test_large_input_is_prepared_a_few_clips_at_a_time(normal, tmp_path, monkeypatch):
    clips = [normal[:3000].set_column(0, "clip", [[name] * 3000]) for name in "abc"]
    parquet.write_table(pa.concat_tables(clips).sort_by("frame"), tmp_path / "all.parquet")
    monkeypatch.setattr(tables, "BATCH_ROWS", 3001)
    batches = list(read_batches(tmp_path, ("poses",), None, None, None, rows=3000))
    assert [[clip.name for clip in batch.clips] for batch in batches] == [["a"], ["b"], ["c"]]
    whole, one = prepare(batches, PoseSettings()), prepare(batches[:1], PoseSettings())
    assert whole.plan.windows == sum(map(len, whole.pieces)) == 3 * one.plan.windows
    assert len(whole.held_out.clips) == 3
