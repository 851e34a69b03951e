"""Whether anomalies planted in normal footage rank a study's trials as real labels do."""

import json
import time
from pathlib import Path

from scipy.stats import spearmanr

import raysad
from benchmarks.common import SETS, parser, row

# Settings that matter, beside λ1, λ2, η and δ, which barely do.
WIDER = {
    "tune.space.train.learning_rate": {"low": 1e-5, "high": 2e-2, "log": True},
    "tune.space.score.noise": {"low": 0.1, "high": 1.6, "log": True},
}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("studies", type=Path, help="where to write them")
    arguments.add_argument(
        "--wider", action="store_true", help="search the learning rate and the scoring noise too"
    )
    arguments.add_argument("--sets", nargs="+", default=list(SETS))
    arguments.add_argument("--steps", type=int, default=2000)
    given = arguments.parse_args()
    row(
        "Set",
        "Minutes",
        "Real AUROC at the first rung: lowest, highest",
        "Spearman there",
        "Over all rungs",
    )
    for name in given.sets:
        testing, out, began = given.data / name / "testing", given.studies / name, time.monotonic()
        settings = {"train.steps": given.steps} | (WIDER if given.wider else {})
        raysad.tune(
            given.data / name / "training",
            out,
            validation=testing,
            labels=testing,
            protocol=SETS[name],
            settings=settings,
            overwrite=True,
        )
        trials = json.loads((out / "study.json").read_text())["trials"]
        first, every = (
            [t["history"][0] for t in trials],
            [rung for t in trials for rung in t["history"]],
        )
        real = [rung["objective"] for rung in first]
        correlations = (
            spearmanr(*([r.get(key, 0) for r in rungs] for key in ("objective", "planted_auroc")))[
                0
            ]
            for rungs in (first, every)
        )
        row(
            name,
            (time.monotonic() - began) / 60,
            f"{min(real):.3f}, {max(real):.3f}",
            *correlations,
        )


if __name__ == "__main__":
    main()
