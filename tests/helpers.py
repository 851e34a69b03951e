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


def moving_squares(frames, odd=True):
    """Three lanes of textured squares going right at 2 pixels a frame, and one going left."""
    random = np.random.default_rng(0)
    ground = random.integers(60, 90, (30, 40, 1), np.uint8).repeat(8, 0).repeat(8, 1).repeat(3, 2)
    square = random.integers(0, 256, (6, 6, 1), np.uint8).repeat(5, 0).repeat(5, 1)
    for frame in range(frames):
        picture = np.pad(ground, ((0, 0), (30, 50), (0, 0)))
        places = [
            (top, (2 * frame + 90 * n + top) % 360) for top in (20, 70, 170) for n in range(4)
        ]
        for top, left in places + [(115, (330 - 2 * frame) % 360)] * odd:
            picture[top : top + 30, left : left + 30] = square
        yield np.ascontiguousarray(picture[:, 30:350])
