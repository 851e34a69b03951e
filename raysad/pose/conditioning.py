"""The three ways to turn a window's past into the 16 numbers that guide the diffusion."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from raysad.pose.graph import NODES, Forecaster, GraphAttention, nearest_nodes
from raysad.pose.jigsaw import puzzle_classes
from raysad.pose.settings import NetworkSettings
from raysad.pose.unet import CONDITION_SIZE, Layer, from_places, to_places
from raysad.pose.windows import PAST
from raysad.skeleton import JOINTS

ENCODER_CHANNELS = (32, 16, 32, 32)
Puzzle = tuple[Tensor, int]
"""A rearranged graph's neighbours, and its class."""


def weighted_mean(errors: Tensor, weight: Tensor) -> Tensor:
    """Each window's mean error over the joints that were seen. A doubtful one adds less."""
    weight = weight.expand_as(errors)
    return (errors * weight).flatten(1).sum(1) / weight.sign().flatten(1).sum(1).clamp_min(1)


class GraphConditioning(nn.Module):
    def __init__(self, settings: NetworkSettings, channels: int) -> None:
        super().__init__()
        self.count = settings.neighbours
        self.attention = GraphAttention(PAST * (channels - 1))
        self.project = nn.Linear(NODES * CONDITION_SIZE, CONDITION_SIZE)
        self.forecaster = Forecaster() if settings.forecast else None
        classes = puzzle_classes(settings.puzzle, settings.regions)
        self.puzzle_head = nn.Linear(CONDITION_SIZE, classes) if settings.puzzle != "none" else None

    def neighbours(self) -> Tensor:
        return nearest_nodes(self.attention.vectors, self.count)

    def states(self, past: Tensor, neighbours: Tensor) -> Tensor:
        """past: (batch, frames, joints, channels), x and y first and then any mask."""
        values = past.permute(2, 3, 1, 0)
        coordinates, mask = values[:, :2].flatten(0, 1), values[:, 2:].flatten(1, 2)
        inputs = torch.cat([coordinates, mask.repeat_interleave(2, dim=0)], dim=1)
        return self.attention(inputs, neighbours)

    def forward(self, past: Tensor) -> Tensor:
        return self.project(self.states(past, self.neighbours()).flatten(1))

    def with_losses(
        self, past: Tensor, future: Tensor, weight: Tensor, puzzle: Puzzle | None
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The condition, and the side losses that train it. `weight` covers all six frames."""
        neighbours, answer = puzzle or (self.neighbours(), 0)
        states = self.states(past, neighbours)
        condition = self.project(states.flatten(1))
        losses = {}
        if self.forecaster is not None:
            seen = weight[:, PAST:]
            target = (future * seen).sum(1) / seen.sum(1).clamp_min(1e-6)
            forecast = self.forecaster(states, self.attention.vectors).view_as(target)
            losses["forecast"] = weighted_mean((forecast - target).square(), seen.amax(1)).mean()
        if self.puzzle_head is not None:  # equation 7
            losses["puzzle"] = -self.puzzle_head(condition).log_softmax(dim=1)[:, answer].mean()
        return condition, losses


class EncoderConditioning(nn.Module):
    """An STS-GCN encoder and, for `autoencoder`, a decoder that must rebuild the past."""

    def __init__(self, settings: NetworkSettings, channels: int) -> None:
        super().__init__()

        def layers(*widths: int) -> nn.Sequential:
            joints, norm = len(JOINTS), settings.batch_norm
            return nn.Sequential(*(Layer(joints, a, b, norm, b == 2) for a, b in pairwise(widths)))

        flat = PAST * len(JOINTS) * ENCODER_CHANNELS[-1]
        self.encoder = layers(channels, *ENCODER_CHANNELS)
        self.project = nn.Linear(flat, CONDITION_SIZE)
        self.rebuilds = settings.conditioning == "autoencoder"
        if self.rebuilds:
            self.expand = nn.Linear(CONDITION_SIZE, flat)
            self.decoder = layers(*reversed(ENCODER_CHANNELS), 2)

    def forward(self, past: Tensor) -> Tensor:
        return self.project(from_places(self.encoder(to_places(past))).flatten(1))

    def with_losses(
        self, past: Tensor, future: Tensor, weight: Tensor, puzzle: Puzzle | None
    ) -> tuple[Tensor, dict[str, Tensor]]:
        condition = self(past)
        if not self.rebuilds:
            return condition, {}
        spread = self.expand(condition).view(*past.shape[:3], -1)
        rebuilt = from_places(self.decoder(to_places(spread)))
        errors = functional.mse_loss(rebuilt, past[..., :2], reduction="none")
        return condition, {"reconstruction": weighted_mean(errors, weight[:, :PAST]).mean()}
