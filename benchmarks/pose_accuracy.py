"""The default recipe on both benchmarks, as a user runs it, beside two trivial baselines."""

from pathlib import Path

import numpy as np
import torch
from sklearn.covariance import LedoitWolf

import raysad
from benchmarks.common import SETS, command, parser, row
from raysad.evaluation.frames import frame_auroc
from raysad.footage import Footage
from raysad.io.inputs import read_poses
from raysad.io.labels import read_frame_labels
from raysad.io.models import read_model
from raysad.pose.normalise import by_window
from raysad.pose.pooling import pool
from raysad.pose.scorer import COLUMNS
from raysad.pose.settings import PoseSettings
from raysad.pose.windows import lay_out

DEFAULT = PoseSettings()


def three_ways(
    footage: Footage, scores: np.ndarray, labels: dict[str, np.ndarray], protocol: str | None
) -> list[float]:
    """AUROC on all clips, on the third that settings were chosen on, and on the rest."""
    names = [clip.name for clip in footage.clips]
    parts = (names, names[::3], [name for name in names if name not in names[::3]])
    return [
        frame_auroc(footage, scores, {name: labels[name] for name in part}, protocol)
        for part in parts
    ]


def baselines(training: Footage, testing: Footage) -> dict[str, np.ndarray]:
    """Frame scores, from the product's own windows and pooling."""
    timeline, normal = lay_out(testing, DEFAULT.window), lay_out(training, DEFAULT.window).windows
    cut = timeline.windows.cut(slice(None))
    poses, size = (each.numpy() for each in by_window(torch.from_numpy(cut)))
    both = (cut[:, 1:, :, 2:] > 0) & (cut[:, :-1, :, 2:] > 0)
    step = (np.diff(cut[..., :2], axis=1) * both).sum(axis=(1, 2)) / both.sum(axis=(1, 2)).clip(1)
    some = normal.cut(slice(None, None, 1 + len(normal) // 50_000))
    sample, _ = by_window(torch.from_numpy(some))
    gaussian = LedoitWolf().fit(sample.flatten(1).numpy())
    errors = {
        "speed over body height": np.linalg.norm(step, axis=1) / size,
        "a Gaussian on the windows": np.sqrt(gaussian.mahalanobis(poses.reshape(len(poses), -1))),
    }
    return {
        name: pool(timeline, each[:, None, None].repeat(COLUMNS, 2), DEFAULT.score)[1].raw
        for name, each in errors.items()
    }


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument(
        "models", type=Path, help="where models are kept, or found if trained already"
    )
    arguments.add_argument("--seeds", type=int, default=3)
    given = arguments.parse_args()
    row(
        "Set",
        "Method",
        "AUROC",
        "Chosen-on third",
        "Other clips",
        "AP",
        "Unsmoothed",
        "Events caught",
        "False alarms an hour",
        "Training, s",
    )
    for name, protocol in SETS.items():
        training, testing = given.data / name / "training", given.data / name / "testing"
        footage, labels = read_poses(testing), read_frame_labels(testing, {})
        for seed in range(given.seeds):
            model = given.models / f"{name}-{seed}"
            if not model.exists():
                command("train", training, "--out", model, "--seed", seed)
            results = raysad.score(model, footage.table)
            found = raysad.evaluate(results, testing, protocol=protocol)
            row(
                name,
                f"seed {seed}",
                *three_ways(footage, results.frames["raw_score"].to_numpy(), labels, protocol),
                found["average_precision"],
                found["unsmoothed_auroc"],
                f"{found['events_caught']} of {found['events']}",
                round(found["false_alarms_per_hour"]),
                round(read_model(model).training.seconds),
            )
        for method, scores in baselines(read_poses(training), footage).items():
            row(name, method, *three_ways(footage, scores, labels, protocol))


if __name__ == "__main__":
    main()
