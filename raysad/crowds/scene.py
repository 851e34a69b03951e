"""What a track is compared with: the other tracks of its scene."""

from dataclasses import dataclass

import numpy as np

from raysad.crowds.paths import Paths

# Comparing with a sample of this many keeps the cost linear.
REFERENCE_TRACKS = 4096
SHARED_MOMENTS = 5
# Points on one object lie this close, as a share of the picture's diagonal. Their offset changes
# by at most this share of the way that they go together, and they share this much of a lifetime.
OBJECT_SIZE, OBJECT_SLACK, OBJECT_OVERLAP = 0.12, 0.15, 0.3


@dataclass(frozen=True)
class Scene:
    paths: Paths
    owner: np.ndarray
    """For each track, the one that stands for its object: itself, except in video."""
    reference: np.ndarray
    """Tracks that stand for objects, or a sample of them."""
    extent: float
    """How far points typically lie from the middle."""
    pace: float
    """The length of a typical step."""


def survey(paths: Paths, owner: np.ndarray, seed: int) -> Scene:
    objects = np.flatnonzero(owner == np.arange(len(owner)))
    reference = np.sort(np.random.default_rng(seed).permutation(objects)[:REFERENCE_TRACKS])
    route = paths.route[reference]
    middle = np.median(route.real) + 1j * np.median(route.imag)
    extent = (
        float(np.quantile(abs(route - middle), 0.75))
        or float(abs(paths.route - middle).max())
        or 1.0
    )
    # The upper quartile, as many in a crowd may stand still.
    pace = max(float(np.quantile(abs(paths.velocity[reference]), 0.75)), extent * 1e-4)
    return Scene(paths, owner, reference, extent, pace)


def together(
    paths: Paths, one: np.ndarray, other: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For pairs that overlap in time: where both are at shared moments, and for how long."""
    first = np.maximum(paths.start[one], paths.start[other])
    last = np.minimum((paths.start + paths.duration)[one], (paths.start + paths.duration)[other])
    frames = first[:, None] + (last - first)[:, None] * np.linspace(0, 1, SHARED_MOMENTS)
    return paths.during(one, frames), paths.during(other, frames), last - first


def find_objects(paths: Paths, diagonal: float) -> np.ndarray:
    """Give tracks that move rigidly together one owner, so that they cannot vouch for each other.

    The longest track gathers those that move with it. Likeness is not passed on, or a dense crowd
    would become one object.
    """
    owner, by_start = np.full(len(paths), -1), np.argsort(paths.start, kind="stable")
    starts, ends = paths.start[by_start], paths.start + paths.duration
    for leader in np.argsort(-paths.duration, kind="stable"):
        if owner[leader] >= 0:
            continue
        # Those left are no longer than the leader, which bounds how early they can have started.
        early, late = np.searchsorted(
            starts, [paths.start[leader] - paths.duration[leader], ends[leader]]
        )
        near = by_start[early:late]
        near = near[(owner[near] < 0) & (ends[near] > paths.start[leader])]
        both = paths[np.append(leader, near)]
        own, theirs, shared = together(both, np.zeros(len(near), int), np.arange(1, len(both)))
        offset = theirs - own
        slip = abs(offset - offset.mean(axis=1, keepdims=True)).max(axis=1)
        rigid = slip <= OBJECT_SLACK * abs(own - own[:, :1]).max(axis=1)
        close = abs(offset).mean(axis=1) <= OBJECT_SIZE * diagonal
        owner[near[rigid & close & (shared >= OBJECT_OVERLAP * paths.duration[near])]] = leader
        owner[leader] = leader
    return owner
