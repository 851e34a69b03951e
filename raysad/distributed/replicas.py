"""The replicas that do the service's work. A user's mistake comes back as a value, not a raise."""

import asyncio
import gc
from collections import OrderedDict, defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import ray
from ray import serve
from ray.serve import metrics
from ray.serve._private import replica

from raysad.errors import RaysadError
from raysad.service.answers import crowd_reply, score_reply, timeline_of

if TYPE_CHECKING:
    from raysad.pose.model import Model
    from raysad.pose.scorer import WindowScorer

FrameSize = tuple[int, int] | None
# A long request goes in pieces of about 50 ms, so that live frames get in between.
CALLS_PER_PIECE = 1560
MODELS_KEPT, SCORERS_KEPT = 4, 32


class UnknownModel:
    """The answer to a model's name that this replica has not met."""


def settle_in() -> None:
    """What every replica does once its imports are done."""
    # A request is tens of thousands of lists, which would set off collection after collection.
    gc.freeze()
    gc.set_threshold(50_000)
    # Each replica opens a port for other replicas on every interface, even in a loopback Ray.
    if ray.util.get_node_ip_address() == "127.0.0.1":
        bind = replica.add_port_to_grpc_server
        replica.add_port_to_grpc_server = lambda server, _: bind(server, "127.0.0.1:0")


@dataclass(frozen=True)
class _Work:
    scorer: "WindowScorer"
    windows: np.ndarray


@serve.deployment(max_ongoing_requests=8, max_queued_requests=64)
class Scorer:
    def __init__(self, device: str) -> None:
        import torch

        import raysad.pose.verdicts  # noqa: F401  (now, rather than during the first request)

        settle_in()
        torch.set_num_threads(1)
        self._device, self._piece = device, CALLS_PER_PIECE * (1 if device == "cpu" else 50)
        self._models: OrderedDict[str, Model] = OrderedDict()
        self._scorers: dict[tuple[str, FrameSize], WindowScorer] = {}
        self._windows = metrics.Counter("raysad_windows_scored")
        self._events = metrics.Counter("raysad_clip_events", "Events in replies to /v1/score.")

    async def score(self, body: bytes, given: "Model | str") -> bytes | RaysadError | UnknownModel:
        if (model := self._model(given)) is None:
            return UnknownModel()
        try:
            timeline = await asyncio.to_thread(timeline_of, body, model)
        except RaysadError as error:
            return error
        scorer = self._scorer(model, timeline.footage.frame_size)
        pieces = timeline.windows.pieces(max(1, self._piece // model.network.calls_per_window))
        errors = [await self._together(_Work(scorer, piece.cut(slice(None)))) for piece in pieces]
        reply, events = await asyncio.to_thread(
            score_reply, timeline, np.concatenate(errors), model
        )
        if events:
            self._events.inc(events)
        return reply

    async def errors(
        self, frames: list[tuple[FrameSize, np.ndarray]], given: "Model | str"
    ) -> list[np.ndarray] | UnknownModel:
        """Live frames, which the ingress has batched already."""
        if (model := self._model(given)) is None:
            return UnknownModel()
        return self._run([_Work(self._scorer(model, size), windows) for size, windows in frames])

    @serve.batch(max_batch_size=8, batch_wait_timeout_s=0)
    async def _together(self, works: list[_Work]) -> list[np.ndarray]:
        return await asyncio.to_thread(self._run, works)

    def _run(self, works: list[_Work]) -> list[np.ndarray]:
        groups, found = defaultdict(list), dict[int, np.ndarray]()
        for number, work in enumerate(works):
            groups[work.scorer].append(number)
        for scorer, numbers in groups.items():
            parts = [works[number].windows for number in numbers]
            cut = np.concatenate(parts)
            # In blocks that stay in cache.
            blocks = np.split(cut, range(scorer.block, len(cut), scorer.block))
            errors = np.concatenate([scorer.score(block) for block in blocks])
            found.update(
                zip(numbers, np.split(errors, np.cumsum([*map(len, parts)])[:-1]), strict=True)
            )
            self._windows.inc(len(errors))
        return [found[number] for number in range(len(works))]

    def _model(self, given: "Model | str") -> "Model | None":
        if isinstance(given, str):
            return self._models.get(given)
        self._models[given.name] = given
        if len(self._models) > MODELS_KEPT:
            self._models.popitem(last=False)
        return given

    def _scorer(self, model: "Model", frame_size: FrameSize) -> "WindowScorer":
        if (key := (model.name, frame_size)) not in self._scorers:
            if len(self._scorers) >= SCORERS_KEPT:
                del self._scorers[next(iter(self._scorers))]
            self._scorers[key] = model.network.scorer(frame_size, self._device)
        return self._scorers[key]


@serve.deployment(
    max_ongoing_requests=1,
    max_queued_requests=8,
    autoscaling_config={"min_replicas": 1, "max_replicas": 2, "target_ongoing_requests": 2},
    ray_actor_options={"num_cpus": 0},
)
class Crowd:
    """Apart from `Scorer`, so that a large scene keeps no camera waiting."""

    def __init__(self) -> None:
        settle_in()

    def __call__(self, body: bytes) -> bytes | RaysadError:
        try:
            return crowd_reply(body)
        except RaysadError as error:
            return error
