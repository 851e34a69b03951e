import numpy as np
import pytest

import raysad
from raysad.io import runs
from raysad.pose.scorer import WindowScorer


def test_interrupted_scoring_keeps_what_it_finished(paper_model, odd, tmp_path, monkeypatch):
    poses, out, scored, score = odd.poses[-1500:], tmp_path / "results", [], WindowScorer.score
    whole = raysad.score(paper_model, poses)

    def interrupted(self, windows):
        if scored:
            raise KeyboardInterrupt
        return counted(self, windows)

    def counted(self, windows):
        scored.append(len(windows))
        return score(self, windows)

    monkeypatch.setattr(runs, "KEEP_EVERY_SECONDS", 0)
    monkeypatch.setattr(WindowScorer, "score", interrupted)
    with pytest.raises(KeyboardInterrupt):
        raysad.score(paper_model, poses, out)
    assert not out.exists()
    for other, options, message in [
        (poses, {}, "--resume"),
        (poses, {"resume": True, "seed": 4}, "seed=0, not 4"),
        (poses[50:], {"resume": True}, "other input"),
    ]:
        with pytest.raises(raysad.RaysadError, match=message):
            raysad.score(paper_model, other, out, **options)

    monkeypatch.setattr(WindowScorer, "score", counted)
    resumed = raysad.score(paper_model, poses, out, resume=True)
    np.testing.assert_allclose(resumed.people["raw_score"], whole.people["raw_score"], rtol=1e-5)
    once = sum(scored)
    raysad.score(paper_model, poses)
    assert sum(scored) == 2 * once
    assert [path.name for path in tmp_path.iterdir()] == ["results"]
