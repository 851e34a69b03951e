import contextlib
import ipaddress
import socket
import subprocess
import sys
import time

import numpy as np
import psutil
import pyarrow as pa

from raysad import synthetic
from raysad.api.train import finish_model
from raysad.io.inputs import read_poses
from raysad.placement import Placement
from raysad.pose.preparation import prepare
from raysad.pose.settings import RECIPES
from raysad.pose.training import Trainer
from raysad.pose.windows import Windows
from raysad.skeleton import COORDINATE_COLUMNS


def train_in_process(poses, changes, recipe="default"):
    """`raysad.train` with the training loop called directly, for tests that are not about Ray."""
    prepared = prepare([read_poses(poses)], RECIPES[recipe].changed(changes))
    trainer = Trainer(prepared.plan)
    trainer.fit([Windows.join(prepared.pieces)])
    return finish_model(prepared, trainer.state(), recipe, Placement())


def walker(frames=80, seed=0):
    return synthetic.figure("walker", frames, np.random.default_rng(seed))[0]


def pose_table(keypoints, frames=None, track="1", clip="clip"):
    count = len(keypoints)
    frames = np.arange(count) if frames is None else frames
    columns = dict(zip(COORDINATE_COLUMNS, keypoints.reshape(count, -1).T, strict=True))
    return pa.table({"clip": [clip] * count, "track": [track] * count, "frame": frames} | columns)


def as_poses(table):
    """A pose table's rows, as the service takes them."""
    footage = read_poses(table)
    keys = footage.table.select(["track", "frame"]).to_pylist()
    joints = [
        [None if np.isnan(x) else [x, y, 1] for x, y in pose]
        for pose in footage.keypoints().tolist()
    ]
    return [key | {"keypoints": keypoints} for key, keypoints in zip(keys, joints, strict=True)]


def as_frames(table):
    """One message for every frame, as the stream takes them."""
    poses = as_poses(table)
    frames = {frame: [] for frame in range(max(pose["frame"] for pose in poses) + 1)}
    for pose in poses:
        frames[pose.pop("frame")].append(pose)
    return [{"frame": frame, "people": people} for frame, people in frames.items()]


def listening_addresses():
    found = set()
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            found |= {c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"}
    return {ipaddress.ip_address(ip.removeprefix("::ffff:")) for ip in found}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.25)
    return found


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
