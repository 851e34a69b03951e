"""The service on Ray Serve: one light ingress, in front of replicas that autoscale."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import numpy as np
import ray
from fastapi import FastAPI
from pydantic import BaseModel, ConfigDict
from ray import serve
from ray.exceptions import RayActorError
from ray.serve import metrics
from ray.serve.exceptions import RayServeException
from ray.serve.handle import DeploymentHandle

from raysad.distributed.replicas import Crowd, Scorer, UnknownModel, settle_in
from raysad.errors import RaysadError
from raysad.io.models import read_model
from raysad.pose.model import Model
from raysad.pose.scorer import COLUMNS
from raysad.pose.windows import Windows
from raysad.service.http import Busy, build_app, token_digest

APPLICATION = "raysad"
ATTEMPTS, READY_SECONDS, FRAME_SECONDS = 3, 5, 15
GPU_SHARE = 0.25
LATENCY_BUCKETS = [0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 20]
log = logging.getLogger("ray.serve")


class Arguments(BaseModel):
    """`args` in a Serve configuration file."""

    model_config = ConfigDict(extra="forbid")

    min_replicas: int = 1
    max_replicas: int = 2
    gpu_share: float = 0
    """Of a GPU, for each scoring replica. 0 scores on a CPU."""


@serve.deployment(max_ongoing_requests=1000, ray_actor_options={"num_cpus": 0})
@serve.ingress()
class Ingress:
    """It hands its model to replicas that lack it, so replacing the model restarts nothing."""

    model: Model

    def __init__(
        self,
        scorer: DeploymentHandle,
        crowd: DeploymentHandle,
        gpu: bool,
        digest: str | None,
        model: Model | None,
    ) -> None:
        settle_in()
        self._scorer, self._crowd, self.gpu, self._digest = scorer, crowd, gpu, digest
        self._latency = metrics.Histogram(
            "raysad_latency_seconds", boundaries=LATENCY_BUCKETS, tag_keys=("endpoint",)
        )
        self._alarms = metrics.Counter("raysad_live_events", "Events begun on streams.")
        if model:
            self.model = model

    def __serve_build_asgi_app__(self) -> FastAPI:
        return build_app(self, self._digest)

    async def reconfigure(self, config: dict[str, str]) -> None:
        try:
            self.model = await asyncio.to_thread(read_model, config["model"])
        except RaysadError as error:
            if not hasattr(self, "model"):
                raise
            log.error("Still serving model %s: %s", self.model.name, error)

    async def score(self, body: bytes) -> bytes:
        with self._timed("score"):
            return await self._ask(self._scorer.score, self.model, body)

    async def crowd(self, body: bytes) -> bytes:
        with self._timed("crowd"):
            return await self._ask(self._crowd, None, body)

    async def errors(
        self, model: Model, frame_size: tuple[int, int] | None, windows: Windows
    ) -> np.ndarray:
        if not len(windows):
            return np.empty((0, 1, COLUMNS))
        errors = await self._errors_together((model, frame_size, windows.cut(slice(None))))
        if isinstance(errors, Busy):
            raise errors
        return errors

    async def check(self) -> None:
        await self._ask(self._scorer.errors, self.model, [], seconds=READY_SECONDS)

    def observe_frame(self, began: float, reply: dict[str, Any]) -> None:
        self._latency.observe(time.perf_counter() - began, {"endpoint": "stream"})
        if begun := sum(event["type"] == "start" for event in reply["events"]):
            self._alarms.inc(begun)

    # A call to a replica costs more than a frame's scoring, so cameras share calls.
    @serve.batch(max_batch_size=32, batch_wait_timeout_s=0, max_concurrent_batches=2)
    async def _errors_together(self, frames: list[tuple[Model, Any, np.ndarray]]) -> list[Any]:
        by_model, found = defaultdict(list), dict[int, Any]()
        for number, (model, *_) in enumerate(frames):
            by_model[model.name].append(number)
        for numbers in by_model.values():
            try:
                asked = [frames[number][1:] for number in numbers]
                answers = await self._ask(
                    self._scorer.errors, frames[numbers[0]][0], asked, seconds=FRAME_SECONDS
                )
            except Busy as busy:
                answers = [busy] * len(numbers)
            found.update(zip(numbers, answers, strict=True))
        return [found[number] for number in range(len(frames))]

    async def _ask(
        self, method: DeploymentHandle, model: Model | None, work: Any, seconds: float = 300
    ) -> Any:
        """Scoring changes nothing, so a call whose replica died is simply made again."""
        arguments: tuple[Any, ...] = (work, model.name) if model else (work,)
        for _ in range(ATTEMPTS):
            try:
                async with asyncio.timeout(seconds):
                    answer = await method.remote(*arguments)
            except RayActorError:
                continue
            except (RayServeException, TimeoutError):
                break
            if isinstance(answer, RaysadError):
                raise answer
            if not isinstance(answer, UnknownModel):
                return answer
            arguments = (work, model)
        raise Busy("The scoring replicas are busy or restarting.")

    @contextmanager
    def _timed(self, endpoint: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self._latency.observe(time.perf_counter() - began, {"endpoint": endpoint})


def build(args: Arguments) -> serve.Application:
    """For a Serve configuration file, which names the model in the ingress's `user_config`."""
    return _application(args, None)


def _application(args: Arguments, model: Model | None) -> serve.Application:
    scorer = cast(Any, Scorer).options(
        autoscaling_config={
            "min_replicas": args.min_replicas,
            "max_replicas": args.max_replicas,
            "target_ongoing_requests": 1.5,
            "upscale_delay_s": 1,
            "downscale_delay_s": 15,
            "look_back_period_s": 3,
            "metrics_interval_s": 0.5,
        },
        ray_actor_options={"num_cpus": 1, "num_gpus": args.gpu_share},
    )
    gpu = args.gpu_share > 0
    return cast(Any, Ingress).bind(
        scorer.bind("cuda" if gpu else "cpu"), cast(Any, Crowd).bind(), gpu, token_digest(), model
    )


@contextmanager
def running(model: Model, args: Arguments, host: str, port: int) -> Iterator[str]:
    """Serve on the connected cluster. Gives the address of this node's Prometheus metrics."""
    quiet = {"enable_access_log": False, "log_level": "WARNING"}
    serve.start(http_options={"host": host, "port": port}, logging_config=quiet)
    options = serve.context._get_global_client().http_config
    if (options.host, options.port) != (host, port):
        raise RaysadError(
            f"Serve already listens on {options.host}:{options.port} here. Use those."
        )
    if APPLICATION in serve.status().applications:
        raise RaysadError(
            "This cluster serves raysad already. docs/serving.md shows how to replace its model."
        )
    try:
        serve.run(_application(args, model), name=APPLICATION, logging_config=quiet)
        node = next(node for node in ray.nodes() if node["Alive"])
        yield f"http://{node['NodeManagerAddress']}:{node['MetricsExportPort']}/metrics"
    finally:
        if serve.status().applications.keys() <= {APPLICATION}:
            serve.shutdown()
        else:
            serve.delete(APPLICATION)
