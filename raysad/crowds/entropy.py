"""The paper's four features, and its rule: a track that belongs to no one cluster is odd."""

import numpy as np
from numpy.polynomial import legendre
from scipy.spatial.distance import cdist
from scipy.special import entr

from raysad.crowds.method import Described, Feature
from raysad.crowds.paths import ROUTE_POINTS, as_columns
from raysad.crowds.scene import Scene, together

FEATURES = {
    "density": Feature("unusual_density"),
    "shape": Feature("unusual_shape"),
    "position": Feature("off_route"),
    "spread": Feature("unusual_extent"),
}
RADII = (0.15, 0.3, 0.6)  # of the scene's extent
MOST_NEIGHBOURS = 512
_TRACKS_AT_ONCE = 64
# Legendre's polynomials span the same cubics as 1, t, t², t³, but are close to orthogonal.
_CUBIC_FIT = np.linalg.pinv(legendre.legvander(np.linspace(-1, 1, ROUTE_POINTS), 3)).T


def describe(scene: Scene, block: slice) -> Described:
    route = scene.paths.route[block]
    vectors = {
        "density": density(scene, np.arange(block.start, block.stop)),
        "shape": as_columns(route @ _CUBIC_FIT),
        "position": as_columns(route.mean(axis=1)),
        "spread": np.column_stack([route.real.std(axis=1), route.imag.std(axis=1)]),
    }
    return Described(vectors, {})


def density(scene: Scene, tracks: np.ndarray) -> np.ndarray:
    """How many others stay within each radius, on average over the time that they share."""
    paths, counts = scene.paths, np.zeros((len(tracks), len(RADII)))
    ends, by_start = paths.start + paths.duration, np.argsort(paths.start[tracks], kind="stable")
    for chosen in np.array_split(by_start, -(-len(tracks) // _TRACKS_AT_ONCE)):
        own = tracks[chosen]
        about = np.flatnonzero((paths.start <= ends[own].max()) & (ends >= paths.start[own].min()))
        overlap = (paths.start[about] <= ends[own, None]) & (ends[about] >= paths.start[own, None])
        overlap &= about != own[:, None]
        # In a throng, every nth stands for the rest.
        stride = 1 + overlap.sum() // (len(own) * MOST_NEIGHBOURS)
        row, column = np.nonzero(overlap[:, ::stride])
        here, there, _ = together(paths, own[row], about[::stride][column])
        distance = abs(here - there).mean(axis=1) / scene.extent
        for number, radius in enumerate(RADII):
            counts[chosen, number] = stride * np.bincount(
                row[distance < radius], minlength=len(own)
            )
    return counts


def entropy(vectors: np.ndarray, modes: np.ndarray) -> np.ndarray:
    """Of the distances to all modes as a distribution, over the most that it could be."""
    if len(modes) < 2:
        return np.zeros(len(vectors))
    parts = []
    for part in np.array_split(vectors, 1 + len(vectors) // 4096):
        distances = cdist(part, modes)
        parts.append(entr(distances / distances.sum(axis=1, keepdims=True)).sum(axis=1))
    return np.concatenate(parts) / np.log(len(modes))
