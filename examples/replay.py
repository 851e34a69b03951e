"""Replay a pose file as a live camera, and print its events as they come.

python examples/replay.py POSES [ws://127.0.0.1:8000/v1/stream] [FPS]
"""

import json
import math
import os
import sys
import time
from collections import defaultdict

from websockets.sync.client import connect

import raysad
from raysad.skeleton import JOINTS


def replay(path: str, url: str = "ws://127.0.0.1:8000/v1/stream", fps: str = "25") -> None:
    rows, frames = raysad.convert(path).to_pylist(), defaultdict(list)
    for row in rows:
        if row["clip"] == rows[0]["clip"]:
            joints = [[row[f"{j}_x"], row[f"{j}_y"], row.get(f"{j}_conf", 1)] for j in JOINTS]
            keypoints = [None if math.isnan(joint[0]) else joint for joint in joints]
            frames[row["frame"]].append({"track": row["track"], "keypoints": keypoints})
    headers = {"Authorization": f"Bearer {os.environ.get('RAYSAD_API_TOKEN', 'none')}"}
    with connect(f"{url}?fps={fps}", additional_headers=headers) as camera:
        began = time.monotonic()
        for count, frame in enumerate(range(min(frames), max(frames) + 1)):
            time.sleep(max(0, began + count / float(fps) - time.monotonic()))
            camera.send(json.dumps({"frame": frame, "people": frames[frame]}))
            reply = json.loads(camera.recv())
            for news in reply.get("events", [reply]):
                print(frame, news, flush=True)


if __name__ == "__main__":
    replay(*sys.argv[1:])
