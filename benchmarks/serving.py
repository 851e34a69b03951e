"""Latency, throughput, live cameras and memory of the service, all on loopback."""

import asyncio
import json
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import psutil
import pyarrow.compute as pc
import torch
from fastapi import FastAPI, WebSocket
from ray import serve
from websockets.asyncio.client import connect

import raysad
from benchmarks.common import parser, row, seconds
from raysad import synthetic
from raysad.footage import Footage
from raysad.io.inputs import read_poses
from raysad.io.models import read_model
from raysad.pose.windows import Windows, timeline_to_score

PORT, FPS, PEOPLE = 8123, 25, 10
FIGURES = [
    synthetic.figure("walker", 200, np.random.default_rng(n))[0].round(1) for n in range(PEOPLE)
]
# Everyone leaves after 200 frames and a stranger comes, so that a stream must forget people.
PEOPLE_BY_FRAME = [
    json.dumps(
        [
            {"track": f"ROUND-{n}", "keypoints": [[*xy, 0.9] for xy in figure[frame].tolist()]}
            for n, figure in enumerate(FIGURES)
        ]
    )
    for frame in range(200)
]


def message(frame: int) -> str:
    people = PEOPLE_BY_FRAME[frame % 200].replace("ROUND", str(frame // 200))
    return f'{{"frame": {frame}, "people": {people}}}'


async def camera(path: str, duration: float, offset: float = 0) -> list[float]:
    """Each frame's seconds from when it was due, so that falling behind counts."""
    async with connect(f"ws://127.0.0.1:{PORT}{path}", proxy=None, compression=None) as socket:
        began, delays = time.perf_counter() + offset, []
        for frame in range(round(duration * FPS)):
            due, text = began + frame / FPS, message(frame)
            await asyncio.sleep(due - time.perf_counter())
            await socket.send(text)
            assert '"error"' not in str(await socket.recv())
            delays.append(time.perf_counter() - due)
    return delays[FPS:]


def cameras(count: int, duration: float, path: str = "/v1/stream") -> np.ndarray:
    """The median and the 99th percentile, in milliseconds."""

    async def together() -> list[list[float]]:
        return await asyncio.gather(
            *(camera(path, duration, n / count / FPS) for n in range(count))
        )

    return 1000 * np.quantile(np.concatenate(asyncio.run(together())), [0.5, 0.99])


def empty_application() -> Any:
    """The same shape: a WebSocket on an ingress, and one call a frame to one of two replicas."""

    @serve.deployment(num_replicas=2, ray_actor_options={"num_cpus": 0})
    class Echo:
        async def __call__(self, text: str) -> str:
            return text[:1000]

    def build() -> FastAPI:
        app, echo = FastAPI(), serve.get_deployment_handle("Echo", "empty")

        @app.websocket("/stream")
        async def stream(socket: WebSocket) -> None:
            await socket.accept()
            async for text in socket.iter_text():
                await socket.send_text(await echo.remote(text))

        return app

    return serve.deployment(serve.ingress(build)(), ray_actor_options={"num_cpus": 0}).bind(
        Echo.bind()
    )


def score_request(clip: Footage) -> str:
    joints = [
        [None if np.isnan(x) else [round(x, 2), round(y, 2), 1] for x, y in pose]
        for pose in clip.keypoints().tolist()
    ]
    keys = clip.table.select(["track", "frame"]).to_pylist()
    poses = [key | {"keypoints": each} for key, each in zip(keys, joints, strict=True)]
    return json.dumps({"poses": poses})


def clip_rates(model_folder: Path, data: Path, url: str) -> None:
    campus = read_poses(data / "HR-ShanghaiTech/testing").table
    footage = read_poses(campus.filter(pc.field("clip") == "01_0025"))
    body = score_request(footage)
    model = read_model(model_folder)
    windows, scorer = timeline_to_score(footage, model.settings).windows, model.network.scorer()
    torch.set_num_threads(2)
    many = Windows.join([windows] * 20)
    with (
        httpx.Client(base_url=url, timeout=60, trust_env=False) as client,
        ThreadPoolExecutor(6) as pool,
    ):

        def post(_: int) -> None:
            client.post("/v1/score", content=body).raise_for_status()

        def burst() -> None:
            list(pool.map(post, range(60)))

        # Turn about, as a shared machine's speed drifts.
        rounds = [(seconds(partial(scorer, many), 1), seconds(burst, 1)) for _ in range(5)]
    local, served = np.array([20, 60]) * len(footage.table) / np.median(rounds, axis=0)
    row(
        f"clips of {len(footage.table):,} poses: poses a second, for the scorer alone and served",
        round(local),
        round(served),
        served / local,
    )


def service_megabytes() -> dict[str, int]:
    """What each of the service's processes alone holds."""
    return {
        kind: process.memory_full_info().uss >> 20
        for process in psutil.Process().children(recursive=True)
        for kind in ("Proxy", "Ingress", "Scorer")
        if kind in " ".join(process.cmdline())
    }


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("models", type=Path, help="from pose_accuracy")
    arguments.add_argument(
        "--soak-minutes", type=int, default=0, help="only a soak, of four cameras"
    )
    given = arguments.parse_args()
    model = given.models / "HR-ShanghaiTech-0"
    with raysad.serving(
        model,
        port=PORT,
        min_replicas=1 if given.soak_minutes else 2,
        max_replicas=1 if given.soak_minutes else 2,
    ) as service:
        if given.soak_minutes:
            with ThreadPoolExecutor(1) as pool:
                soak = pool.submit(cameras, 4, 60 * given.soak_minutes)
                for minute in range(given.soak_minutes):
                    time.sleep(59.5)
                    row(f"minute {minute + 1}, MB", service_megabytes())
                soak.result()
            return
        clip_rates(model, given.data, service.url)
        serve.run(
            empty_application(),
            name="empty",
            route_prefix="/empty",
            logging_config={"enable_access_log": False},
        )
        turns = [(cameras(1, 4)[0], cameras(1, 4, "/empty/stream")[0]) for _ in range(3)]
        ours, empty = np.median(turns, axis=0)
        row("one frame: median ms, and an empty deployment's", ours, empty, ours / empty)
        serve.delete("empty")
        for count in (8, 12, 16, 20, 24):
            median, worst = cameras(count, 10)
            row(f"{count} cameras: median and p99 ms", median, worst)
            if worst > 200:
                break


if __name__ == "__main__":
    main()
