"""Training, both scorers, whole commands and reading, beside a baseline program's rates."""

import subprocess
import sys
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks.common import baseline, command, parser, row, seconds
from raysad.footage import Footage
from raysad.io.inputs import read_poses
from raysad.io.models import read_model
from raysad.pose.model import TrainedNetwork
from raysad.pose.preparation import prepare
from raysad.pose.settings import RECIPES
from raysad.pose.training import Trainer
from raysad.pose.windows import Windows, lay_out

BATCH = RECIPES["default"].train.batch_size


def in_process(footage: Footage, recipe: str, threads: int) -> tuple[float, float]:
    """Windows a second in training, and in scoring one view: those that a stride skips count."""
    torch.set_num_threads(threads)
    settings = RECIPES[recipe].changed(
        {"train.steps": 35, "train.batch_size": BATCH, "score.views": 1}
    )
    prepared = prepare([footage], settings)
    trainer, timeline = Trainer(prepared.plan), lay_out(footage, settings.window)
    windows = timeline.windows
    trainer.fit([Windows.join(prepared.pieces)], until=10)
    training = 25 * BATCH / seconds(partial(trainer.fit, [windows]), 1)
    network = TrainedNetwork(settings, trainer.network.weights(), prepared.plan.normaliser.scaler)
    first = np.arange(len(windows)) < 81_000 * threads // network.calls_per_window
    some = timeline.only(first & timeline.strided(settings.score.stride_seconds)).windows
    return training, first.sum() / seconds(partial(network.scorer(), some), 2)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("models", type=Path, help="from pose_accuracy")
    arguments.add_argument(
        "--baseline", help='a program that takes --threads, and prints {"train": N, "score": N}'
    )
    given = arguments.parse_args()
    campus, model = given.data / "HR-ShanghaiTech", given.models / "HR-ShanghaiTech-0"
    footage = read_poses(given.data / "HR-Avenue/training")
    row("What", "Threads", "A second", "Times the baseline")
    for threads in (1, 2):
        # Turn about, as a shared machine's speed drifts.
        rates: dict[str, list[tuple[float, float]]] = defaultdict(list)
        for _ in range(3):
            for recipe in RECIPES:
                plain = baseline(given.baseline, threads)
                rates["baseline"].append((plain["train"], plain["score"]))
                rates[recipe].append(in_process(footage, recipe, threads))
        plain = dict(zip(("train", "score"), np.median(rates.pop("baseline"), axis=0), strict=True))
        row("baseline: training, scoring", threads, plain["train"], plain["score"])
        for recipe, found in rates.items():
            training, scoring = np.median(found, axis=0)
            row(f"training, {recipe}", threads, round(training), training / plain["train"])
            row(f"scorer, {recipe}", threads, round(scoring), scoring / plain["score"])
    record = read_model(given.models / "HR-Avenue-0").training
    rate = record.steps * BATCH / record.seconds
    row("training on Ray", 2, round(rate), rate / plain["train"])

    with tempfile.TemporaryDirectory() as scratch:
        out = ("--out", Path(scratch) / "out", "--overwrite")
        poses = len(read_poses(campus / "testing").table)
        took = seconds(partial(command, "score", model, campus / "testing", *out))
        row(
            "raysad score, HR-ShanghaiTech test, poses",
            2,
            round(poses / took),
            poses / took / plain["score"],
        )
        row("What", "Seconds")
        row("raysad score, HR-ShanghaiTech test", took)
        row(
            "import torch", seconds(partial(subprocess.run, [sys.executable, "-c", "import torch"]))
        )
        row(
            "raysad score, one clip",
            seconds(
                partial(command, "score", model, campus / "testing/trajectories/01/0014", *out)
            ),
        )
        video = (
            "--video",
            given.data / "videos/01_0014.mp4",
            "--out",
            Path(scratch) / "a.mp4",
            "--overwrite",
        )
        row("raysad render, 10.6 s of footage", seconds(partial(command, "render", out[1], *video)))
    files = sorted((campus / "training").rglob("*.csv"))
    row(f"reading {len(files):,} files", seconds(partial(read_poses, campus / "training")))
    row(
        "a numpy.loadtxt loop", seconds(lambda: [np.loadtxt(file, delimiter=",") for file in files])
    )


if __name__ == "__main__":
    main()
