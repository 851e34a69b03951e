"""A synthetic scene of stick figures crossing a plaza, for the demo and the tests."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from raysad.skeleton import JOINTS, pose_columns

FPS = 25
FRAME_SIZE = (960, 540)
ODD_KINDS = ("runner", "fall", "odd_arm")
# In body heights, forward and down from the hips.
_TRUNK = {
    "nose": (0.05, -0.42),
    "left_eye": (0.04, -0.44),
    "right_eye": (0.02, -0.44),
    "left_ear": (0.0, -0.43),
    "right_ear": (-0.03, -0.43),
    "left_shoulder": (0.04, -0.3),
    "right_shoulder": (-0.04, -0.3),
    "left_hip": (0.03, 0.0),
    "right_hip": (-0.03, 0.0),
}


@dataclass(frozen=True)
class Scene:
    poses: pa.Table
    labels: np.ndarray
    """Whether anyone is odd in each frame."""


def figure(kind: str, frames: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """One person's keypoints in pixels, (frames, joints, 2), and when they are odd."""
    time = np.arange(frames) / FPS
    odd = (
        np.full(frames, kind == "runner")
        if kind in ("walker", "runner")
        else time >= time[-1] - 2.5
    )
    pace = random.uniform(0.85, 1.15) * (3.2 if kind == "runner" else 1)
    fallen = np.clip((time - time[-1] + 2.5) / 0.7, 0, 1) ** 2 * (kind == "fall")
    walked = np.cumsum(pace * (1 - fallen)) / FPS
    swing = np.sin(2 * np.pi * walked * pace**-0.4 + random.uniform(0, 7)) * 0.4 * pace**0.6

    joints = {name: np.full(frames, complex(*place)) for name, place in _TRUNK.items()}
    for side, sign in (("left", 1), ("right", -1)):
        arm, leg = -sign * swing, sign * swing
        if kind == "odd_arm" and side == "left":
            arm = np.where(odd, 2.2 + np.sin(9 * time), arm)
        # An angle of 0 hangs straight down.
        for start, middle, end, angle, bend, length in (
            ("shoulder", "elbow", "wrist", arm, 0.3 * pace, 0.16),
            ("hip", "knee", "ankle", leg, -0.25 * pace, 0.25),
        ):
            joints[f"{side}_{middle}"] = joints[f"{side}_{start}"] + length * 1j * np.exp(
                -1j * angle
            )
            joints[f"{side}_{end}"] = joints[f"{side}_{middle}"] + length * 1j * np.exp(
                -1j * (angle + bend)
            )
    body = np.stack([joints[name] for name in JOINTS], axis=1) - 0.5j  # from the feet
    body = body * np.exp(1.5j * fallen)[:, None] + 0.6 * walked[:, None]

    depth, direction = random.random(), random.choice([-1, 1])
    height = 90 + 50 * depth
    x = FRAME_SIZE[0] / 2 + direction * height * (
        body.real - body.real.mean() + random.uniform(-0.5, 0.5)
    )
    keypoints = np.stack([x, 230 + 270 * depth + height * body.imag], axis=-1)
    return keypoints + random.normal(0, 0.5, keypoints.shape), odd


def scene(clip: str, seconds: int, odd_kinds: tuple[str, ...] = (), seed: int = 0) -> Scene:
    """A new walker every two seconds, and one of each odd kind, evenly spread."""
    random, length = np.random.default_rng(seed), seconds * FPS
    cast = [
        (f"walker-{n}", "walker", start) for n, start in enumerate(range(0, length - 100, 2 * FPS))
    ]
    cast += [
        (kind, kind, length * (2 * n + 1) // (2 * len(odd_kinds)) - 60)
        for n, kind in enumerate(odd_kinds)
    ]
    tables, labels = [], np.zeros(length, bool)
    for track, kind, start in cast:
        frames = np.arange(start, min(length, start + (70 if kind == "runner" else 170)))
        keypoints, odd = figure(kind, len(frames), random)
        labels[frames] |= odd
        columns = pose_columns(keypoints)
        names = {"clip": [clip] * len(frames), "track": [track] * len(frames)}
        tables.append(pa.table(names | {"frame": frames} | columns))
    return Scene(pa.concat_tables(tables), labels)


def crowd(clip: str, walkers: int = 300, odd: bool = True, seed: int = 0) -> pa.Table:
    """Three one-way streams across the plaza and, if `odd`, one path of each unusual kind."""
    random, tables = np.random.default_rng(seed), []
    streams = [(150j, 960 + 130j), (960 + 400j, 420j), (300 + 540j, 620)]

    def add(track: str, ends: tuple[complex, complex], speed: float = 1, weave: float = 0) -> None:
        start, end = np.array(ends) + random.normal(0, 14, (2, 2)) @ [1, 1j]
        along = np.linspace(
            0, 1, round(abs(end - start) / (16 * speed * random.uniform(0.85, 1.15)))
        )
        aside = random.normal(0, 10) * np.sin(np.pi * along) + weave * np.sin(
            np.arange(len(along)) / 1.6
        )
        path = start + (end - start) * along + 1j * np.sign(end - start) * aside
        path += random.normal(0, 0.7, (len(path), 2)) @ [1, 1j]
        frames = random.integers(9000) + 5 * np.arange(len(path))
        names = {"clip": [clip] * len(path), "track": [track] * len(path)}
        tables.append(pa.table(names | {"frame": frames, "x": path.real, "y": path.imag}))

    for number in range(walkers):
        add(f"walker-{number}", streams[number % len(streams)])
    if odd:
        add("wrong_way", streams[0][::-1])
        add("runner", streams[1], speed=3)
        add("weaver", streams[2], weave=28)
        add("short_cut", (30j, 960 + 520j))
    return pa.concat_tables(tables)
