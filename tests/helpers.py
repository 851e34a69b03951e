import subprocess
import sys

import numpy as np
import pyarrow as pa

from raysad import synthetic
from raysad.api.train import finish_model, prepare
from raysad.io.inputs import read_poses
from raysad.placement import Placement
from raysad.pose.settings import RECIPES
from raysad.pose.training import Trainer
from raysad.skeleton import COORDINATE_COLUMNS


def train_in_process(poses, changes, recipe="default"):
    """`raysad.train` with the training loop called directly, for tests that are not about Ray."""
    prepared, reports = prepare(read_poses(poses), RECIPES[recipe].changed(changes)), []
    weights = Trainer(prepared.plan).fit(prepared.windows, reports.append).weights()
    return finish_model(prepared, weights, recipe, reports[-1], Placement())


def walker(frames=80, seed=0):
    return synthetic.figure("walker", frames, np.random.default_rng(seed))[0]


def pose_table(keypoints, frames=None, track="1", clip="clip"):
    count = len(keypoints)
    frames = np.arange(count) if frames is None else frames
    columns = dict(zip(COORDINATE_COLUMNS, keypoints.reshape(count, -1).T, strict=True))
    return pa.table({"clip": [clip] * count, "track": [track] * count, "frame": frames} | columns)


def run(*arguments, **options):
    command = [sys.executable, "-m", "raysad", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=400, **options)
