"""GiCiSAD's Table 1, by the published protocol. Run it again to go on after an interruption."""

from pathlib import Path

import raysad
from benchmarks.common import FRAME_SIZES, PROTOCOLS, SETS, parser, placement, row, with_placement
from raysad.io.files import File
from raysad.io.settings import parse_assignments

# What two cores finish in minutes.
CUT = {
    "train.steps": 3000,
    "train.batch_size": 256,
    "score.samples": 5,
    "score.views": 1,
    "calibration.max_network_calls": 100_000,
}


def main() -> None:
    arguments = with_placement(parser(__doc__))
    arguments.add_argument("benchmark", choices=SETS)
    arguments.add_argument("out", type=Path, help="for the model and the results")
    arguments.add_argument("--cut", action="store_true", help=f"use {CUT}")
    arguments.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    given = arguments.parse_args()
    name, data = given.benchmark, given.data / given.benchmark
    model, results = given.out / "model", given.out / "results"
    options = placement(given) | {
        "config": PROTOCOLS / f"{name}.yaml",
        "settings": (CUT if given.cut else {}) | parse_assignments(given.set),
        "frame_size": FRAME_SIZES[name],
        "resume": True,
    }
    if not File.at(model).exists():
        raysad.train(data / "training", model, **options)
    if not File.at(results).exists():
        raysad.score(model, data / "testing", results, **options)
    found = raysad.evaluate(results, data / "testing", protocol=SETS[name])
    row(name, "AUROC, and unsmoothed", found["auroc"], found["unsmoothed_auroc"])


if __name__ == "__main__":
    main()
