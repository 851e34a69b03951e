"""Whether anomalies planted in normal footage rank a study's trials as real labels do."""

import time
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

import raysad
from benchmarks.common import SETS, parser, row

TRIALS = 16


def varied() -> list[dict[str, float]]:
    """λ1, λ2, η and δ, which change little, and two settings that change much."""
    random = np.random.default_rng(0)
    return [
        {
            "train.forecast_weight": float(10 ** random.uniform(-3, 0)),
            "train.puzzle_weight": float(10 ** random.uniform(-1, 1)),
            "network.regions": int(random.integers(2, 9)),
            "network.neighbours": int(random.integers(2, 11)),
            "train.learning_rate": float(10 ** random.uniform(-4, -1.7)),
            "score.noise": float(0.1 * 16 ** random.random()),
        }
        for _ in range(TRIALS)
    ]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("studies", type=Path, help="where to write them")
    arguments.add_argument("--sets", nargs="+", default=list(SETS))
    arguments.add_argument(
        "--varied", action="store_true", help="short trials of varied settings, none stopped early"
    )
    given = arguments.parse_args()
    short = {"train.steps": 300, "train.batch_size": 256, "tune.trial_share": 1}
    row("Set", "Minutes", "Trials", "Real AUROC", "Of the planted choice", "Spearman")
    for name in given.sets:
        testing, out, began = given.data / name / "testing", given.studies / name, time.monotonic()
        study = raysad.tune(
            given.data / name / "training",
            out,
            trials=TRIALS,
            validation=testing,
            labels=testing,
            protocol=SETS[name],
            settings=short | {"tune.grid": varied()} if given.varied else {},
            overwrite=True,
        )
        real, planted = (study.trials[key].to_numpy() for key in ("objective", "planted_auroc"))
        row(
            name,
            (time.monotonic() - began) / 60,
            len(real),
            f"{real.min():.3f} to {real.max():.3f}",
            real[planted.argmax()],
            spearmanr(real, planted)[0],
        )


if __name__ == "__main__":
    main()
