"""`raysad demo`."""

from dataclasses import dataclass

import numpy as np

from raysad import synthetic
from raysad.api.crowd import crowd
from raysad.api.score import score
from raysad.api.train import train
from raysad.io.files import PathLike
from raysad.io.output import Layout, staged_folder
from raysad.io.results import write_parquet
from raysad.results import CrowdResults, PoseResults

CLIP = "synthetic-plaza"
DEMO_FOLDER = Layout(
    "README.txt",
    ("normal.parquet", f"{CLIP}.parquet", "labels", "model", "results", "crowd-results"),
)
BRIEF = {"train.steps": 600, "train.batch_size": 256}
README = "Written by `raysad demo`. Every figure here is synthetic: no camera saw these people.\n"


@dataclass(frozen=True)
class Demo:
    poses: PoseResults
    crowd: CrowdResults


def demo(out: PathLike = "raysad-demo", *, seed: int = 0, overwrite: bool = False) -> Demo:
    """Train on synthetic walkers, then score a scene with a runner, a fall and an odd arm.

    Then find the odd paths in a synthetic crowd.
    """
    with staged_folder(out, DEMO_FOLDER, overwrite) as stage:
        assert stage
        (stage / DEMO_FOLDER.marker).write_text(README)
        normal = synthetic.scene("synthetic-normal", 900, seed=2 * seed).poses
        odd = synthetic.scene(CLIP, 45, synthetic.ODD_KINDS, seed=2 * seed + 1)
        write_parquet(normal, stage / "normal.parquet")
        write_parquet(odd.poses, stage / f"{CLIP}.parquet")
        (stage / "labels").mkdir()
        np.save(stage / "labels" / f"{CLIP}.npy", odd.labels)
        size = synthetic.FRAME_SIZE
        model = train(normal, stage / "model", settings=BRIEF, seed=seed, frame_size=size)
        return Demo(
            score(model, odd.poses, stage / "results", frame_size=size),
            crowd(
                synthetic.crowd("synthetic-crowd", seed=seed),
                stage / "crowd-results",
                frame_size=size,
            ),
        )
