"""The STS-GCN U-Net.

Activations are (frames x joints, batch, channels). Mixing places is then one matrix product from
the left, mixing channels is one from the right, and nothing is ever transposed.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from raysad.pose.kernels import prelu, product
from raysad.pose.windows import FUTURE
from raysad.skeleton import JOINTS

CONDITION_SIZE = 16
# Each stage's joints, and the channels after each of its layers.
STAGES = ((17, (16, 32, 32)), (12, (64, 64)), (10, (128, 64)), (12, (64, 32)), (17, (32, 2)))


def to_places(poses: Tensor) -> Tensor:
    """(batch, frames, joints, channels) -> (frames x joints, batch, channels)."""
    return poses.flatten(1, 2).transpose(0, 1).contiguous()


def from_places(places: Tensor) -> Tensor:
    return places.transpose(0, 1).unflatten(1, (-1, len(JOINTS)))


def _uniform(*shape: int) -> nn.Parameter:
    bound = 1 / math.sqrt(shape[-1])
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


def _norm(size: int, batch_norm: bool) -> nn.Module:
    return nn.BatchNorm1d(size) if batch_norm else nn.Identity()


def _mix(
    x: Tensor,
    places: Tensor,
    channels: Tensor,
    plus: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    """Mix the places and the channels of `x`. Gives (places x batch, channels)."""
    before, after = channels.shape
    # The two products commute, so places are mixed on whichever side has fewer channels.
    if before <= after:
        mixed = product(places, x.view(len(x), -1))
        return product(mixed.view(-1, before), channels, plus, bias)
    narrow = product(x.view(-1, before), channels).view(len(x), -1)
    y = product(places, narrow, None if plus is None else plus.view_as(narrow)).view(-1, after)
    return y if bias is None else y + bias


class Layer(nn.Module):
    """Mixes frames, then joints, then channels; adds its shortcut; applies PReLU."""

    def __init__(
        self, joints: int, before: int, after: int, batch_norm: bool, linear: bool = False
    ) -> None:
        super().__init__()
        self.before, self.after = before, after
        self.over_frames = _uniform(joints, FUTURE, FUTURE)  # joint, frame out, frame in
        self.over_joints = _uniform(FUTURE, joints, joints)  # frame, joint out, joint in
        self.channels = nn.Linear(before, after, bias=False)
        self.shortcut = nn.Linear(before, after, bias=False) if before != after else None
        self.channels_norm = _norm(after, batch_norm)
        self.shortcut_norm = _norm(after, batch_norm and before != after)
        self.bias = None if batch_norm else nn.Parameter(torch.zeros(after))
        self.slope = None if linear else nn.Parameter(torch.tensor([0.25]))

    def mixing(self) -> Tensor:
        """The frame and joint matrices as one, (places out, places in)."""
        merged = self.over_joints[:, :, None, :] * self.over_frames.permute(1, 2, 0)[:, None]
        return merged.flatten(2).flatten(0, 1)

    def forward(self, x: Tensor, shift: Tensor | None = None) -> Tensor:
        rows = x.view(-1, self.before)
        mixing, channels = self.mixing(), self.channels.weight.T
        shortcut = rows if self.shortcut is None else product(rows, self.shortcut.weight.T)
        if self.bias is None:
            y = self.channels_norm(_mix(x, mixing, channels)) + self.shortcut_norm(shortcut)
        else:
            y = _mix(x, mixing, channels, shortcut, self.bias)
        if self.slope is not None:
            y = prelu(y, self.slope)
        y = y.view(*x.shape[:2], self.after)
        return y if shift is None else y + shift


class Resize(nn.Module):
    """Changes the number of joints, with one matrix for all frames."""

    def __init__(self, before: int, after: int, batch_norm: bool) -> None:
        super().__init__()
        self.weight = _uniform(after, before)
        self.norm = _norm(after, batch_norm)

    def forward(self, x: Tensor, skip: Tensor | None) -> Tensor:
        frames = x.view(FUTURE, self.weight.shape[1], -1)
        y = self.norm(torch.bmm(self.weight.expand(FUTURE, -1, -1), frames))
        y = y.view(-1, *x.shape[1:])
        return y if skip is None else y + skip


def walk(
    x: Tensor,
    stages: Sequence[Sequence[Callable[[Tensor, Tensor], Tensor]]],
    resizes: Sequence[Callable[[Tensor, Tensor | None], Tensor]],
    shifts: Iterable[Tensor],
) -> Tensor:
    """Down and up the U, through its layers or faster ones that stand in for them."""
    bottom, shift, skips = len(stages) // 2, iter(shifts), list[Tensor]()
    for depth, stage in enumerate(stages):
        if depth:
            x = resizes[depth - 1](x, skips.pop() if depth > bottom else None)
        for layer in stage:
            x = layer(x, next(shift))
        if depth < bottom:
            skips.append(x)
    return x


class UNet(nn.Module):
    """With `adds_input` it ends as the paper's does; without, its last layer is plain linear."""

    def __init__(self, inputs: int, batch_norm: bool, adds_input: bool) -> None:
        super().__init__()
        self.adds_input = adds_input
        self.stages: list[list[Layer]] = []
        for joints, widths in STAGES:
            stage = [
                Layer(joints, before, after, batch_norm, linear=after == 2 and not adds_input)
                for before, after in pairwise((inputs, *widths))
            ]
            self.stages.append(stage)
            inputs = widths[-1]
        self.layers = nn.ModuleList(layer for stage in self.stages for layer in stage)
        self.resizes = nn.ModuleList(Resize(a[0], b[0], batch_norm) for a, b in pairwise(STAGES))
        # Every layer adds its own linear map of the condition; one product makes them all.
        self.widths = [layer.after for stage in self.stages for layer in stage]
        self.shifts = nn.Linear(CONDITION_SIZE, sum(self.widths))

    def forward(self, poses: Tensor, condition: Tensor) -> Tensor:
        """poses: (batch, frames, joints, inputs); condition: (batch, 16), with the noise level."""
        shifts = self.shifts(nn.functional.silu(condition)).split(self.widths, dim=1)
        return self.output(walk(to_places(poses), self.stages, list(self.resizes), shifts), poses)

    def output(self, places: Tensor, poses: Tensor) -> Tensor:
        return from_places(places) + poses[..., :2] if self.adds_input else from_places(places)
