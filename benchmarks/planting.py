"""Anomalies planted in real crowds, and an object pasted into real video."""

from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
import pyarrow as pa
from scipy.spatial import KDTree

from raysad.footage import Footage, starts_of, stretches
from raysad.io.video import write_video

KINDS = ("wrong_way", "runner", "weaver", "circler")


def plant(
    footage: Footage, kind: str, seed: int, share: float = 0.005
) -> tuple[pa.Table, set[str]]:
    """The scene with a share of new tracks of one kind, each made from a real walker's."""
    random, table = np.random.default_rng(seed), footage.table.select(["track", "frame", "x", "y"])
    points = table["x"].to_numpy() + 1j * table["y"].to_numpy()
    walkers = []
    for rows in stretches(starts_of(table, "track")):
        steps = np.diff(points[rows])
        regular = len({*np.diff(footage.frames[rows])}) == 1
        if len(steps) >= 18 and regular and abs(steps.sum()) > 0.8 * abs(steps).sum() > 0:
            walkers.append(rows)
    count = max(3, round(share * (footage.track_numbers[-1] + 1)))
    if kind == "wrong_way":
        walkers = _most_with_the_flow(
            points, footage.track_numbers, walkers, max(count, len(walkers) // 20)
        )
    planted = []
    for number in random.permutation(len(walkers))[:count]:
        path = _altered(points[walkers[number]], kind, random)
        frames = footage.frames[walkers[number]][: len(path)]
        columns = [[f"planted-{number}"] * len(path), frames, path.real, path.imag]
        planted.append(pa.table(columns, schema=table.schema))
    return pa.concat_tables([table, *planted]), {each["track"][0].as_py() for each in planted}


def _altered(path: np.ndarray, kind: str, random: np.random.Generator) -> np.ndarray:
    time, step = np.arange(len(path)), abs(np.diff(path)).mean()
    if kind == "wrong_way":
        return path[::-1]
    if kind == "runner":
        return np.interp(np.arange(0, time[-1], random.uniform(2.5, 3.5)), time, path)
    if kind == "weaver":  # a swing of one to two steps to each side, every 8 to 12 steps
        across = 1j * (path[-1] - path[0]) / abs(path[-1] - path[0])
        return path + across * step * random.uniform(1, 2) * np.sin(
            2 * np.pi * time / random.uniform(8, 12)
        )
    radius = random.uniform(2, 4)  # in steps
    return path[len(path) // 2] + radius * step * np.exp(1j * time / radius)


def _most_with_the_flow(
    points: np.ndarray, track: np.ndarray, walkers: list[slice], count: int
) -> list[slice]:
    """There is a wrong way only where people agree on a right one."""
    heading = np.sign(np.diff(points, append=0)) * (np.diff(track, append=-1) == 0)
    places = np.column_stack([points.real, points.imag])
    tree, near = KDTree(places), max(50, len(points) // 2000)
    agreement = [
        (
            heading[tree.query(places[rows][::3], near)[1]].mean(axis=1) * heading[rows][::3].conj()
        ).real.mean()
        for rows in walkers
    ]
    return [walkers[number] for number in np.argsort(agreement)[-count:]]


def paste(video: Path, out: Path, start: complex, velocity: complex, size: int = 48) -> np.ndarray:
    """Write `video` with a textured square gliding over it. Gives its centre in each frame."""
    texture = np.random.default_rng(0).integers(0, 256, (size // 6, size // 6, 1), np.uint8)
    texture, centres = texture.repeat(6, axis=0).repeat(6, axis=1), []

    def pasted() -> Iterator[np.ndarray]:
        with av.open(video) as source:
            for number, frame in enumerate(source.decode(video=0)):
                picture, centre = frame.to_ndarray(format="bgr24"), start + number * velocity
                left, top = round(centre.real) - size // 2, round(centre.imag) - size // 2
                if 0 <= left <= frame.width - size and 0 <= top <= frame.height - size:
                    picture[top : top + size, left : left + size] = texture
                centres.append(centre)
                yield picture

    write_video(pasted(), out, 25)
    return np.array(centres)


def on_object(points: pa.Table, centres: np.ndarray, size: int = 48) -> set[str]:
    """The tracks that spend most of their time on the pasted square, or at its edge."""
    offset = (
        points["x"].to_numpy() + 1j * points["y"].to_numpy() - centres[points["frame"].to_numpy()]
    )
    inside = np.maximum(abs(offset.real), abs(offset.imag)) <= size / 2 + 8
    shares = (
        points.append_column("inside", [inside * 1.0])
        .group_by("track")
        .aggregate([("inside", "mean")])
    )
    return {each["track"] for each in shares.to_pylist() if each["inside_mean"] > 0.5}
