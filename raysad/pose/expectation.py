"""The error that a normal window gets, given how large its body appears and how much is seen.

A pose estimator is off by a few pixels whatever the distance, so far-away and half-hidden people
look odd to the network. How much so differs from one scene to another, so it is fitted.
"""

import math
from typing import Self

import numpy as np
import torch
from pydantic import PositiveFloat

from raysad.configuration import Section
from raysad.footage import DEFAULT_CAMERA
from raysad.pose.scorer import WindowScorer, joints_seen, speed_of
from raysad.pose.training import joints_shown
from raysad.pose.windows import FRAMES, Windows
from raysad.skeleton import JOINTS

# Where everyone appears alike, or far unlike anyone in training, the fit must not run away.
RIDGE, MAX_POWER, MAX_RATIO = 0.01, 0.5, 30
# Poses that reach this far into a picture are taken to have come from one of that size.
FILLS_PICTURE = 0.75
# The quantiles of speed and of size in training that are usual at most.
BRISK, CLOSEST, FEWEST_WINDOWS = 0.9, 0.9, 50
SPEED_POWER, SLOWEST_BRISK = 0.75, 0.1


def traits(size: np.ndarray, joints: np.ndarray) -> np.ndarray:
    """Joints seen and joints missed count apart: the first gap matters more than the tenth."""
    return np.stack([size, joints.clip(1), 1 + FRAMES * len(JOINTS) - joints], axis=1)


class Expectation(Section):
    """`error`, times each of a window's `traits` over its typical value, to its power."""

    error: PositiveFloat
    typical: tuple[PositiveFloat, PositiveFloat, PositiveFloat]
    powers: tuple[float, float, float]
    picture: tuple[PositiveFloat, PositiveFloat]
    """The frame size in training or, if that was not given, how far the poses reached."""
    picture_given: bool
    brisk: PositiveFloat
    """In body sizes a step. Anyone faster is allowed less error."""
    closest: dict[str, PositiveFloat]
    """For each camera, the largest that people usually appear, over the typical size."""

    def __call__(
        self, size: np.ndarray, joints: np.ndarray, speed: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The expected error, and the size over the typical one."""
        ratios = (traits(size, joints) / self.typical).clip(1 / MAX_RATIO, MAX_RATIO)
        haste = (speed / self.brisk).clip(1, MAX_RATIO) ** SPEED_POWER
        return self.error * np.prod(ratios**self.powers, axis=1) / haste, ratios[:, 0]

    def closest_to(self, camera: str) -> float:
        if camera == DEFAULT_CAMERA and len(self.closest) == 1:
            (camera,) = self.closest
        return self.closest.get(camera, math.inf)

    def in_picture(self, frame_size: tuple[int, int] | None) -> Self:
        """The same expectation, for poses in a picture of this size."""
        if frame_size is None:
            return self
        filled = max(ours / theirs for ours, theirs in zip(self.picture, frame_size, strict=True))
        if not self.picture_given and FILLS_PICTURE < filled < 1 / FILLS_PICTURE:
            return self
        return self.model_copy(update={"typical": (self.typical[0] / filled, *self.typical[1:])})

    def count_outside(self, poses: np.ndarray) -> int:
        """How many poses lie well beyond the training picture."""
        width, height = (edge / FILLS_PICTURE for edge in self.picture)
        return int(((poses[..., 0] > width) | (poses[..., 1] > height)).any(axis=1).sum())


def fit_expectation(scorer: WindowScorer, sample: np.ndarray, cameras: np.ndarray) -> Expectation:
    """Ridge regression in logarithms, on training windows that are cut already."""
    # Occluded as in training, so that it knows incomplete skeletons even where all are whole.
    settings = scorer.network.settings
    cut = sample * joints_shown(np.random.default_rng(settings.seed), len(sample), settings)
    poses, weight, size = scorer.normaliser(torch.from_numpy(cut))
    logs = np.log(traits(size.numpy(), joints_seen(weight)), dtype=np.float64)
    errors = np.log(scorer(Windows.of_cut(cut))[:, :, 0].mean(axis=1).clip(1e-9), dtype=np.float64)
    typical = np.median(logs, axis=0)
    logs = (logs - typical).clip(-np.log(MAX_RATIO), np.log(MAX_RATIO))
    centred = logs - logs.mean(axis=0)
    powers = np.linalg.solve(
        centred.T @ centred + RIDGE * len(cut) * np.eye(len(typical)), centred.T @ errors
    )
    powers = powers.clip(-MAX_POWER, MAX_POWER)
    frame_size = scorer.normaliser.frame_size
    reach = np.quantile(abs(cut[..., :2].reshape(-1, 2)), 0.9999, axis=0).clip(1e-9)
    return Expectation(
        error=np.exp((errors - logs @ powers).mean()),
        typical=np.exp(typical).tolist(),
        powers=powers.tolist(),
        picture=frame_size or reach.tolist(),
        picture_given=frame_size is not None,
        brisk=max(SLOWEST_BRISK, float(np.quantile(speed_of(poses, weight), BRISK))),
        closest={
            str(camera): math.exp(np.quantile(logs[cameras == camera, 0], CLOSEST))
            for camera, count in zip(*np.unique(cameras, return_counts=True), strict=True)
            if count >= FEWEST_WINDOWS
        },
    )
