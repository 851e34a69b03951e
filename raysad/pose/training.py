"""The one training loop. It runs alone, or as one rank of a torch process group."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, distributed, nn

from raysad.errors import RaysadError
from raysad.pose.conditioning import GraphConditioning, Puzzle
from raysad.pose.diffusion import FUTURE_SHAPE
from raysad.pose.jigsaw import JigsawMemory, PuzzleMaker
from raysad.pose.kernels import keep_freed_memory, separate_threads
from raysad.pose.network import Network, Weights
from raysad.pose.normalise import Normaliser
from raysad.pose.settings import PoseSettings
from raysad.pose.windows import FRAMES, Windows
from raysad.skeleton import JOINTS

REPORT_STEPS = 20
EPOCH_DECAY = 0.99
WARM_UP_SHARE = 0.15
HIDDEN_JOINTS = 0.12
# With fewer windows than this, a thread mostly waits for Python's lock.
SMALLEST_PART = 100
Losses = dict[str, Tensor]
Backward = Callable[[np.ndarray, int], Losses]


@dataclass(frozen=True)
class TrainingPlan:
    """All that a worker needs, besides its windows."""

    settings: PoseSettings
    normaliser: Normaliser
    windows: int
    """Over all workers."""
    rounds: int = 1
    """Pools that each worker's windows are split into, as it holds only one at a time."""

    @property
    def steps_per_epoch(self) -> float:
        return max(1, self.windows * self.settings.train.views / self.settings.train.batch_size)

    @property
    def steps(self) -> int:
        train = self.settings.train
        return train.steps or math.ceil(train.epochs * self.steps_per_epoch)

    def learning_rate(self, step: int) -> float:
        peak = self.settings.train.learning_rate
        if self.settings.train.schedule == "exponential":
            return peak * EPOCH_DECAY ** (step // self.steps_per_epoch)
        done = (step + 0.5) / self.steps
        cooled = max(0, done - WARM_UP_SHARE) / (1 - WARM_UP_SHARE)
        return peak * min(1, done / WARM_UP_SHARE) * (1 + math.cos(math.pi * cooled)) / 2


@dataclass(frozen=True)
class TrainingReport:
    step: int
    learning_rate: float
    losses: dict[str, float]
    """This rank's, as means since the last report."""


Report = Callable[[TrainingReport], None]


class Reached(NamedTuple):
    step: int
    seconds: float
    """Spent in steps."""
    loss: float
    jigsaw: JigsawMemory


@dataclass(frozen=True)
class TrainingState:
    """All that it takes to go on as if nothing had happened. It is the same on every rank."""

    weights: Weights
    moments: Weights
    reached: Reached


class Trainer:
    """One rank's part in training. Each step's randomness comes from the seed and the step."""

    def __init__(self, plan: TrainingPlan, device: torch.device | str = "cpu") -> None:
        self.plan, self.settings, self.device = plan, plan.settings, torch.device(device)
        self.network = Network(self.settings).to(device)
        self.step, self.seconds, self.loss = 0, 0.0, 0.0
        together = distributed.is_initialized()
        self.rank = distributed.get_rank() if together else 0
        self.ranks = distributed.get_world_size() if together else 1
        size = self.settings.train.batch_size
        self.share = slice(size * self.rank // self.ranks, size * (self.rank + 1) // self.ranks)
        """This rank's rows of the global batch."""
        self.share_size = self.share.stop - self.share.start
        self._parameters = list(self.network.parameters())
        # The parameters become views of one vector, which is summed, clipped and updated at once.
        self.vector = nn.Parameter(nn.utils.parameters_to_vector(self._parameters).detach())
        nn.utils.vector_to_parameters(self.vector.data, self._parameters)
        self._optimiser = torch.optim.AdamW(
            [self.vector], weight_decay=self.settings.train.weight_decay, fused=True
        )
        keep_freed_memory()
        on_gpu = self.device.type == "cuda" and self.settings.train.mixed_precision
        self._mixed_precision = on_gpu and torch.cuda.is_bf16_supported(including_emulation=False)
        self._puzzles = PuzzleMaker(self.settings.network.puzzle, self.settings.network.regions)

    def fit(
        self, pools: Iterable[Windows], report: Report = lambda _: None, until: int | None = None
    ) -> Network:
        """Train on, up to step `until`. Each of `plan.rounds` pools has its turn."""
        plan, until = self.plan, min(until or self.plan.steps, self.plan.steps)
        self.network.train()
        with self._threaded_backward() as backward:
            for number, windows in enumerate(pools, 1):
                turn_ends = plan.steps * number // plan.rounds
                self._steps(windows, min(until, turn_ends), backward, report)
                if self.step >= until:
                    break
        return self.network.eval()

    @contextmanager
    def _threaded_backward(self) -> Iterator[Backward]:
        """`backward`, with a part of the batch for each of torch's threads."""
        parts = max(1, min(torch.get_num_threads(), self.share_size // SMALLEST_PART))
        if self.settings.network.batch_norm or self.device.type != "cpu":  # these need it whole
            yield self.backward
            return
        with separate_threads() as threads:
            yield partial(self.backward, parts=parts, run=threads.map if parts > 1 else map)

    def _steps(self, windows: Windows, until: int, backward: Backward, report: Report) -> None:
        recent = []
        while self.step < until:
            began = time.perf_counter()
            random = np.random.default_rng([self.settings.seed, self.step, self.rank + 1])
            chosen = random.integers(len(windows), size=self.share_size)
            recent.append(backward(windows.cut(chosen), self.step))
            self._update(self.step)
            self.step += 1
            self.seconds += time.perf_counter() - began
            if self.step % REPORT_STEPS == 0 or self.step == until:
                losses = _mean_losses(recent)
                self.loss = losses["total"]
                report(TrainingReport(self.step, self.plan.learning_rate(self.step - 1), losses))
                recent.clear()

    def state(self) -> TrainingState:
        kept = self._optimiser.state[self.vector]
        moments = {name: value.cpu().numpy().copy() for name, value in kept.items()}
        return TrainingState(
            self.network.weights(),
            moments,
            Reached(self.step, self.seconds, self.loss, self._puzzles.memory),
        )

    def restore(self, state: TrainingState) -> None:
        self.network.load_weights(state.weights)
        moments = {name: torch.tensor(value) for name, value in state.moments.items()}
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": {0: moments}})
        self.step, self.seconds, self.loss, self._puzzles.memory = state.reached

    def backward(
        self, keypoints: np.ndarray, step: int, parts: int = 1, run: Callable[..., Any] = map
    ) -> Losses:
        """Leave the global batch's gradient on `vector`, given this rank's share of it.

        `run` maps a function over `parts` pieces of that share.
        """
        size = self.settings.train.batch_size
        # Every rank draws for the whole batch, so the worker count changes no window's noise.
        random = np.random.default_rng([self.settings.seed, step, 0])
        view = random.integers(self.settings.train.views, size=size)
        draw = random.random(size, np.float32)
        noise = random.standard_normal((size, *FUTURE_SHAPE), np.float32)
        shown = joints_shown(random, size, self.settings)
        drawn = (torch.from_numpy(values[self.share]) for values in (shown, view, draw, noise))
        puzzle = self._puzzle(step, random)

        def of_part(*part: Tensor) -> tuple[Tensor, Losses]:
            windows, shown, view, draw, noise = (values.to(self.device) for values in part)
            poses, weight, _ = self.plan.normaliser(windows * shown, view)
            with torch.autocast(self.device.type, torch.bfloat16, enabled=self._mixed_precision):
                losses = self.network(poses, weight, draw, noise, puzzle)
            gradients = torch.autograd.grad(losses["total"] * (len(poses) / size), self._parameters)
            gradient = torch.cat([each.flatten() for each in gradients])
            share = len(poses) / len(keypoints)
            return gradient, {name: share * loss.detach() for name, loss in losses.items()}

        batch = (torch.from_numpy(keypoints), *drawn)
        pieces = (values.chunk(parts) for values in batch)
        gradients, losses = zip(*run(of_part, *pieces), strict=True)
        self.vector.grad = self._summed(reduce(add, gradients))
        return {name: reduce(add, (each[name] for each in losses)) for name in losses[0]}

    def _summed(self, gradient: Tensor) -> Tensor:
        """Over the ranks. For so small a network, DDP's hooks cost more than its overlap saves."""
        if self.ranks == 2:  # one exchange, where a ring would take several in turn
            both = [torch.empty_like(gradient) for _ in range(2)]
            distributed.all_gather(both, gradient)
            return both[0] + both[1]
        if self.ranks > 2:
            distributed.all_reduce(gradient)
        return gradient

    def _puzzle(self, step: int, random: np.random.Generator) -> Puzzle | None:
        graph = self.network.conditioning
        if not isinstance(graph, GraphConditioning) or graph.puzzle_head is None:
            return None
        if random.random() >= self.settings.train.puzzle_share:
            return None
        neighbours, answer = self._puzzles.draw(graph.neighbours().cpu().numpy(), step, random)
        return torch.from_numpy(neighbours).to(self.device), answer

    def _update(self, step: int) -> None:
        (group,) = self._optimiser.param_groups
        if limit := self.settings.train.max_gradient_norm:
            nn.utils.clip_grad_norm_(self.vector, limit)
        group["lr"] = self.plan.learning_rate(step)
        self._optimiser.step()


def joints_shown(random: np.random.Generator, size: int, settings: PoseSettings) -> np.ndarray:
    """Hide a few joints in some windows, for part of the time or all of it.

    Else a model of complete skeletons would take any hidden or doubted joint for an anomaly.
    """
    share = settings.train.occlusion * settings.window.mask_missing
    joints = (random.random((size, 1, 1)) < share) & (
        random.random((size, 1, len(JOINTS))) < HIDDEN_JOINTS
    )
    first, last = random.integers(-FRAMES, FRAMES, (2, size, 1, 1))
    frame = np.arange(FRAMES)[:, None]
    return ~(joints & (frame >= first) & (frame <= last + FRAMES))[..., None]


def _mean_losses(steps: list[Losses]) -> dict[str, float]:
    means = {name: torch.stack([step[name] for step in steps]).mean().item() for name in steps[0]}
    if not math.isfinite(means["total"]):
        raise RaysadError("Training diverged: the loss is not finite. Lower train.learning_rate.")
    return means
