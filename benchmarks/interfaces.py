"""Every command, Python call and endpoint, on small and large synthetic input."""

import json
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

import raysad
from benchmarks.common import command, parser, row, seconds
from benchmarks.serving import PORT, score_request
from raysad import synthetic
from raysad.io.inputs import read_poses

SEED = 101
SECONDS, WALKERS = (30, 10_800), (100, 20_000)
REQUEST_SECONDS, REQUEST_WALKERS = (10, 600), (100, 5000)
# So few that what surrounds the steps shows. `pose_speed` times the steps.
BRIEF = ("--set", "train.steps=8")


def write_inputs(folder: Path, duration: int, walkers: int) -> None:
    scene = synthetic.scene("poses", duration, synthetic.ODD_KINDS, SEED)
    (folder / "labels").mkdir(parents=True)
    np.save(folder / "labels/poses.npy", scene.labels)
    table = raysad.convert(scene.poses, folder / "poses.parquet")
    csv.write_csv(table, folder / "poses.csv")
    tracks = synthetic.crowd("tracks", walkers, seed=SEED)
    parquet.write_table(tracks, folder / "tracks.parquet")
    row(f"{len(table):,} poses, and {len(tracks):,} points of {walkers:,} tracks")


def commands(folder: Path, model: Path) -> dict[str, tuple[object, ...]]:
    poses, out = folder / "poses.parquet", ("--overwrite", "--out")
    return {
        "convert, from CSV": ("convert", folder / "poses.csv", folder / "a.parquet"),
        "train, 8 steps": ("train", poses, *BRIEF, *out, folder / "model"),
        "tune, 2 such trials": ("tune", poses, *BRIEF, "--trials", 2, *out, folder / "study"),
        "calibrate": ("calibrate", model, poses, *out, folder / "model"),
        "score": ("score", model, poses, *out, folder / "results"),
        "evaluate": ("evaluate", folder / "results", "--labels", folder / "labels"),
        "crowd": ("crowd", folder / "tracks.parquet", *out, folder / "crowd"),
    }


def calls(folder: Path, model: Path) -> dict[str, Any]:
    """On tables, with nothing written."""
    poses, tracks = (parquet.read_table(folder / f"{name}.parquet") for name in ("poses", "tracks"))
    return {
        "convert": partial(raysad.convert, poses),
        "calibrate": partial(raysad.calibrate, model, poses),
        "score": partial(raysad.score, model, poses),
        "evaluate": partial(raysad.evaluate, folder / "results", folder / "labels"),
        "crowd": partial(raysad.crowd, tracks),
    }


def live_frame(model: Path, people: int) -> float:
    random, camera = np.random.default_rng(SEED), raysad.StreamScorer(model)
    figures = [synthetic.figure("walker", 100, random)[0].tolist() for _ in range(people)]
    frames = enumerate(zip(*figures, strict=True))

    def update() -> None:
        frame, poses = next(frames)
        camera.update(frame, [{"track": str(n), "keypoints": k} for n, k in enumerate(poses)])

    return seconds(update, 100)


def endpoints(model: Path) -> None:
    clips = (read_poses(synthetic.scene("clip", n, seed=SEED).poses) for n in REQUEST_SECONDS)
    scenes: list[pa.Table] = [synthetic.crowd("scene", n, seed=SEED) for n in REQUEST_WALKERS]
    bodies = {
        "/v1/score": [score_request(clip) for clip in clips],
        "/v1/crowd": [json.dumps({"points": scene.to_pylist()}) for scene in scenes],
    }
    with raysad.serving(model, port=PORT) as service:
        client = httpx.Client(base_url=service.url, timeout=120, trust_env=False)

        def post(path: str, body: str) -> None:
            client.post(path, content=body).raise_for_status()

        for path, both in bodies.items():
            sizes = " and ".join(f"{len(body) / 1e6:.1f}" for body in both)
            row(f"POST {path}, {sizes} MB", *(seconds(partial(post, path, b)) for b in both))


def main() -> None:
    arguments = parser(__doc__, data=False)
    arguments.add_argument("model", type=Path, help="of the default recipe")
    model = arguments.parse_args().model
    with tempfile.TemporaryDirectory() as scratch:
        folders = small, large = Path(scratch, "small"), Path(scratch, "large")
        for each in zip(folders, SECONDS, WALKERS, strict=True):
            write_inputs(*each)
        row("What", "Small, s", "Large, s", "Large, peak GB")
        for name, given in commands(small, model).items():
            row(f"raysad {name}", command(*given)[0], *command(*commands(large, model)[name]))
        row("raysad render", command("render", small / "results", "--out", small / "a.mp4")[0])
        for name, call in calls(small, model).items():
            row(f"raysad.{name}", seconds(call), seconds(calls(large, model)[name], 1))
    row("StreamScorer.update, 2 and 100 people", live_frame(model, 2), live_frame(model, 100))
    endpoints(model)


if __name__ == "__main__":
    main()
