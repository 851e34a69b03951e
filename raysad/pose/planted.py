"""Anomalies planted in normal footage, to rank models where there are no labels."""

from dataclasses import replace

import numpy as np

from raysad.footage import Footage
from raysad.pose.settings import WindowSettings
from raysad.pose.windows import FRAMES, complete_enough, lay_out
from raysad.skeleton import BODY_REGIONS, JOINTS

WINDOWS_PER_KIND = 600
LIMBS = [
    [JOINTS.index(joint) for joint in joints]
    for name, joints in BODY_REGIONS.items()
    if "_" in name
]


def plant(footage: Footage, settings: WindowSettings, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Cut windows, half of them altered, and which those are.

    The changes are mild: ones that every model finds would not tell models apart.
    """
    random, windows = np.random.default_rng(seed), lay_out(footage, settings).windows
    padded = np.pad(windows.keypoints, ((0, windows.span + 1), (0, 0), (0, 0)))

    def some() -> np.ndarray:
        return windows.cut(random.integers(len(windows), size=WINDOWS_PER_KIND))

    twice = replace(windows, keypoints=padded, spacing=2 * windows.spacing)
    whole = np.flatnonzero(
        complete_enough(np.count_nonzero(padded[..., 2], axis=1), twice.starts, twice.spacing)
    )
    sped_up = twice.cut(random.permutation(whole)[: 2 * WINDOWS_PER_KIND])
    odd = np.concatenate(
        [sped_up, _toppled(some(), random), _limb(some(), random, 0), _limb(some(), random, 0.3)]
    )
    normal = windows.cut(random.integers(len(windows), size=len(odd)))
    return np.concatenate([normal, odd]), np.repeat([False, True], len(odd))


def _as_points(cut: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The joints as complex numbers, and each pose's centre."""
    points, seen = cut[..., 0] + 1j * cut[..., 1], cut[..., 2] > 0
    return points, points.sum(axis=2, keepdims=True) / seen.sum(axis=2, keepdims=True).clip(1)


def _with_points(cut: np.ndarray, points: np.ndarray) -> np.ndarray:
    return (np.stack([points.real, points.imag, cut[..., 2]], axis=-1) * (cut[..., 2:] > 0)).astype(
        np.float32
    )


def _toppled(cut: np.ndarray, random: np.random.Generator) -> np.ndarray:
    points, centre = _as_points(cut)
    angle = random.uniform(0.2, 0.8, (len(cut), 1, 1)) * random.choice([-1, 1], (len(cut), 1, 1))
    return _with_points(
        cut, centre + (points - centre) * np.exp(1j * angle * np.linspace(0, 1, FRAMES)[:, None])
    )


def _limb(cut: np.ndarray, random: np.random.Generator, flail: float) -> np.ndarray:
    """One limb holds its place on the body, or jumps about it by `flail` of its distance."""
    points, centre = _as_points(cut)
    limb = np.zeros(points.shape, bool)
    np.put_along_axis(
        limb, random.choice(LIMBS, len(cut))[:, None].repeat(FRAMES, axis=1), True, axis=2
    )
    seen = cut[..., 2] > 0
    held = ((points - centre) * seen).sum(axis=1, keepdims=True) / seen.sum(
        axis=1, keepdims=True
    ).clip(1)
    jumps = flail * (random.normal(size=(len(cut), FRAMES, 1, 2)) @ [1, 1j])
    return _with_points(cut, np.where(limb, centre + held * (1 + jumps), points))
