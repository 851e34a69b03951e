"""GiCiSAD's Tables 3 to 7, as Ray Tune grids over variants and seeds."""

import json
from pathlib import Path
from typing import Any

import numpy as np

import raysad
from benchmarks.common import FRAME_SIZES, PROTOCOLS, SETS, parser, placement, row, with_placement
from raysad.io.settings import read_config

# The jigsaw at the paper's strength, which the default recipe lowers.
JIGSAW = {"train.puzzle_weight": 1.0, "train.puzzle_share": 1.0}
NETWORKS = {
    "graph, jigsaw and diffusion, η = 4": {},
    "the default's weaker jigsaw": {"train.puzzle_weight": 0.1, "train.puzzle_share": 0.25},
    "3: no jigsaw": {"network.puzzle": "none"},
    "3: no forecast": {"network.forecast": False},
    "4: encoder": {"network.conditioning": "encoder"},
    "4: autoencoder": {"network.conditioning": "autoencoder"},
    "5: intra-community": {"network.puzzle": "intra"},
} | {f"6: η = {count}": {"network.regions": count} for count in (2, 3, 5, 6, 7)}
# Only the paper's recipe draws samples.
AGGREGATES = {f"7: {how}": {"score.aggregate": how} for how in ("min", "mean", "median", "max")}


def main() -> None:
    arguments = with_placement(parser(__doc__))
    arguments.add_argument("studies", type=Path, help="where to write them")
    arguments.add_argument("--benchmark", choices=SETS, default="HR-Avenue")
    arguments.add_argument("--steps", type=int, default=400)
    arguments.add_argument("--samples", type=int, default=3)
    arguments.add_argument("--seeds", type=int, default=3)
    given = arguments.parse_args()
    name, data = given.benchmark, given.data / given.benchmark

    def study(out: Path, variants: dict[str, Any], settings: dict[str, Any]) -> None:
        grid = [each | {"seed": seed} for seed in range(given.seeds) for each in variants.values()]
        budget = {"train.steps": given.steps, "train.batch_size": 256, "tune.trial_share": 1}
        if not out.exists():
            raysad.tune(
                data / "training",
                out,
                validation=data / "testing",
                labels=data / "testing",
                protocol=SETS[name],
                settings=settings | budget | {"tune.grid": grid},
                frame_size=FRAME_SIZES[name],
                resume=True,
                **placement(given),
            )
        trials = json.loads((out / "study.json").read_text())["trials"]
        for label, changes in variants.items():
            own = [t for t in trials if t["changes"] | {"seed": 0} == changes | {"seed": 0}]
            found = 100 * np.array([trial["history"][-1]["objective"] for trial in own])
            row(label, f"{found.mean():.1f}", f"{found.min():.1f} to {found.max():.1f}")

    row("Table: variant", "Mean AUROC", "Over seeds")
    study(given.studies / "networks", NETWORKS, JIGSAW)
    protocol = read_config(PROTOCOLS / f"{name}.yaml")
    cut = {
        "score.samples": given.samples,
        "score.views": 1,
        "calibration.max_network_calls": 30_000,
    }
    study(given.studies / "aggregates", AGGREGATES, protocol | cut)


if __name__ == "__main__":
    main()
