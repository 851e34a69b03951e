"""From picture coordinates to the numbers that the network sees."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from raysad.pose.settings import WindowSettings
from raysad.skeleton import HEIGHTS, JOINTS

BOX_MARGIN = 0.1
# One wild detection must not overflow the network or swamp a batch.
LARGEST_VALUE = 20.0
_HALF = math.sqrt(0.5)
VIEWS = torch.tensor(
    [
        [[1, 0], [0, 1]],  # as is
        [[-1, 0], [0, 1]],  # mirrored
        [[0, 1], [-1, 0]],  # turned 90°
        [[0, 1], [1, 0]],  # turned 90° and mirrored
        [[_HALF, _HALF], [-_HALF, _HALF]],  # turned 45°
    ]
)
_APART = torch.tensor(np.subtract.outer(HEIGHTS, HEIGHTS), dtype=torch.float32).abs()
KINSHIP = torch.kron((-_APART / 0.05).exp(), torch.eye(3))
"""How well each joint stands in for each other: best, its twin. For x, y and the mask alike."""


@dataclass(frozen=True)
class Scaler:
    """The centre and spread of each of the 34 box-relative coordinates in the training poses."""

    centre: tuple[float, ...]
    spread: tuple[float, ...]


class Normalised(NamedTuple):
    poses: Tensor
    """(batch, frames, joints, 2), with missing joints at 0."""
    weight: Tensor
    """(batch, frames, joints, 1)."""
    size: Tensor
    """(batch,): how large each body appears, in the picture's units."""


@dataclass(frozen=True)
class Normaliser:
    settings: WindowSettings
    scaler: Scaler | None = None
    frame_size: tuple[int, int] | None = None

    def __call__(self, windows: Tensor, view: Tensor | int = 0) -> Normalised:
        """Normalise `windows`, (batch, frames, joints, 3), and show them in one of `VIEWS`."""
        poses, size = by_window(windows)
        if self.scaler is not None:
            centre = windows.new_tensor(self.scaler.centre).view(-1, 2)
            spread = windows.new_tensor(self.scaler.spread).view(-1, 2)
            poses = ((by_box(windows, self.frame_size) - centre) / spread).nan_to_num()
        poses = poses.clamp(-LARGEST_VALUE, LARGEST_VALUE)
        if isinstance(view, Tensor) or view:
            poses = (poses.flatten(1, 2) @ VIEWS[view].to(poses.device)).view_as(poses)
        weight = windows[..., 2:].contiguous()
        return Normalised(
            poses, weight if self.settings.mask_missing else torch.ones_like(weight), size
        )


def by_window(windows: Tensor) -> tuple[Tensor, Tensor]:
    """Centre each whole window on its joints, and divide by their spread in y. Also that spread."""
    # Coordinates first: reductions and broadcasts over a short last axis are slow.
    points, weight = windows.flatten(1, 2).transpose(1, 2).contiguous().split([2, 1], dim=1)
    share = weight / weight.sum(2, keepdim=True).clamp_min(1e-6)
    centred = (points - (points * share).sum(2, keepdim=True)) * weight.sign()
    spread = (centred.square() * share).sum(2, keepdim=True).sqrt()
    # Someone lying flat has next to no spread in y.
    size = torch.maximum(spread[:, 1:], spread[:, :1] / 10).clamp_min(1e-9)
    return (centred / size).transpose(1, 2).reshape(*windows.shape[:3], 2), size.flatten()


def with_gaps_filled(poses: Tensor, seen: Tensor) -> Tensor:
    """Put each missing joint by its nearest kin in that frame. Left at 0, it upsets all others."""
    known = torch.cat([poses * seen, seen], dim=-1)
    sums = (known.flatten(2) @ KINSHIP.to(known.device)).view_as(known)
    return poses.where(seen > 0, sums[..., :2] / sums[..., 2:].clamp_min(1e-20))


def by_box(poses: Tensor, frame_size: tuple[int, int] | None) -> Tensor:
    """Place each pose in its own widened bounding box. Missing joints become NaN."""
    keypoints = poses[..., :2].where(poses[..., 2:] > 0, torch.nan)
    low = keypoints.nan_to_num(math.inf).amin(-2, keepdim=True)
    high = keypoints.nan_to_num(-math.inf).amax(-2, keepdim=True)
    margin = BOX_MARGIN * (high - low)
    low, high = low - margin, high + margin
    if frame_size:
        corner = keypoints.new_tensor(frame_size)
        low, high = (edge.clamp_min(0).minimum(corner) for edge in (low, high))
    return (keypoints - (low + high) / 2) / (high - low).clamp_min(1e-9)


def fit_normaliser(
    sample: np.ndarray, settings: WindowSettings, frame_size: tuple[int, int] | None
) -> Normaliser:
    """`sample` holds training windows that are cut already."""
    if settings.normalise == "window":
        return Normaliser(settings)
    from sklearn.preprocessing import RobustScaler  # slow to import, and only `box` needs it

    boxed = by_box(torch.from_numpy(sample), frame_size).numpy().reshape(-1, 2 * len(JOINTS))
    boxed[:, np.isnan(boxed).all(axis=0)] = 0  # a joint that the estimator never gives
    fitted = RobustScaler(quantile_range=(10, 90)).fit(boxed)
    scaler = Scaler(tuple(fitted.center_.tolist()), tuple(fitted.scale_.tolist()))
    return Normaliser(settings, scaler, frame_size)
