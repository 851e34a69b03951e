"""The one training loop. It runs alone, or as one rank of a torch process group."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, distributed, nn

from raysad.errors import RaysadError
from raysad.pose.conditioning import GraphConditioning, Puzzle
from raysad.pose.diffusion import FUTURE_SHAPE
from raysad.pose.jigsaw import PuzzleMaker
from raysad.pose.network import Network
from raysad.pose.normalise import Normaliser
from raysad.pose.settings import PoseSettings
from raysad.pose.windows import FRAMES, Windows
from raysad.skeleton import JOINTS

REPORT_STEPS = 20
EPOCH_DECAY = 0.99
WARM_UP_SHARE = 0.15
HIDDEN_JOINTS = 0.12


@dataclass(frozen=True)
class TrainingPlan:
    """All that a worker needs, besides its windows."""

    settings: PoseSettings
    normaliser: Normaliser
    windows: int
    """Over all workers."""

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
    seconds: float
    """Since the first step began."""
    learning_rate: float
    losses: dict[str, float]
    """This rank's, as means since the last report."""


class Trainer:
    """One rank's part in training. Each step's randomness comes from the seed and the step."""

    def __init__(self, plan: TrainingPlan, device: torch.device | str = "cpu") -> None:
        self.plan, self.settings, self.device = plan, plan.settings, torch.device(device)
        self.network = Network(self.settings).to(device)
        together = distributed.is_initialized()
        self.rank = distributed.get_rank() if together else 0
        self.ranks = distributed.get_world_size() if together else 1
        size = self.settings.train.batch_size
        self.share = slice(size * self.rank // self.ranks, size * (self.rank + 1) // self.ranks)
        """This rank's rows of the global batch."""
        self._module: nn.Module = self.network
        if self.ranks > 1:
            self._module = nn.parallel.DistributedDataParallel(
                self.network, broadcast_buffers=False, gradient_as_bucket_view=True
            )
        self._optimiser = torch.optim.AdamW(
            self.network.parameters(), weight_decay=self.settings.train.weight_decay, fused=True
        )
        self._puzzles = PuzzleMaker(self.settings.network.puzzle, self.settings.network.regions)

    def fit(
        self, windows: Windows, report: Callable[[TrainingReport], None] = lambda _: None
    ) -> Network:
        """Train on this rank's windows."""
        began, recent = time.perf_counter(), []
        for step in range(self.plan.steps):
            random = np.random.default_rng([self.settings.seed, step, self.rank + 1])
            chosen = random.integers(len(windows), size=self.share.stop - self.share.start)
            recent.append(self.backward(windows.cut(chosen), step))
            self._update(step)
            if (step + 1) % REPORT_STEPS == 0 or step + 1 == self.plan.steps:
                seconds, rate = time.perf_counter() - began, self.plan.learning_rate(step)
                report(TrainingReport(step + 1, seconds, rate, _mean_losses(recent)))
                recent.clear()
        return self.network.eval()

    def backward(self, keypoints: np.ndarray, step: int) -> dict[str, Tensor]:
        """Leave the global batch's gradients on the network, given this rank's share of it."""
        size = self.settings.train.batch_size
        # Every rank draws for the whole batch, so the worker count changes no window's noise.
        random = np.random.default_rng([self.settings.seed, step, 0])
        view, draw, noise, shown = (
            torch.from_numpy(values[self.share])
            for values in (
                random.integers(self.settings.train.views, size=size),
                random.random(size, np.float32),
                random.standard_normal((size, *FUTURE_SHAPE), np.float32),
                _joints_shown(random, size, self.settings),
            )
        )
        windows = (torch.from_numpy(keypoints) * shown).to(self.device)
        poses, weight, _ = self.plan.normaliser(windows, view)
        puzzle = self._puzzle(step, random)
        losses = self._module(poses, weight, draw.to(self.device), noise.to(self.device), puzzle)
        self._optimiser.zero_grad()
        # Ranks' gradients are averaged, but their shares of the batch can differ by a window.
        (losses["total"] * (len(poses) * self.ranks / size)).backward()
        return {name: loss.detach() for name, loss in losses.items()}

    def _puzzle(self, step: int, random: np.random.Generator) -> Puzzle | None:
        graph = self.network.conditioning
        if not isinstance(graph, GraphConditioning) or graph.puzzle_head is None:
            return None
        neighbours, answer = self._puzzles.draw(graph.neighbours().cpu().numpy(), step, random)
        return torch.from_numpy(neighbours).to(self.device), answer

    def _update(self, step: int) -> None:
        (group,) = self._optimiser.param_groups
        if limit := self.settings.train.max_gradient_norm:
            nn.utils.clip_grad_norm_(group["params"], limit, foreach=True)
        group["lr"] = self.plan.learning_rate(step)
        self._optimiser.step()


def _joints_shown(random: np.random.Generator, size: int, settings: PoseSettings) -> np.ndarray:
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


def _mean_losses(steps: list[dict[str, Tensor]]) -> dict[str, float]:
    means = {name: torch.stack([step[name] for step in steps]).mean().item() for name in steps[0]}
    if not math.isfinite(means["total"]):
        raise RaysadError("Training diverged: the loss is not finite. Lower train.learning_rate.")
    return means
