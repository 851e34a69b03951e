"""Mean shift, on whole blocks of seeds at once."""

import numpy as np
from scipy.spatial import KDTree

MAX_ITERATIONS = 300
TOLERANCE = 1e-3  # of the bandwidth
# Seeds by points in one product: few enough to stay in cache.
_CELLS = 2**17
_BANDWIDTH_SAMPLE = 500


def estimate_bandwidth(points: np.ndarray, quantile: float) -> float:
    """The mean distance within which a point finds this share of the others. Never 0."""
    sample = points[:: 1 + len(points) // _BANDWIDTH_SAMPLE]
    rank = min(len(sample), max(2, int(quantile * len(sample))))
    distances = KDTree(sample).query(sample, [rank])[0]
    return max(float(distances.mean()), 0.02 * float(np.linalg.norm(points.std(axis=0))), 1e-9)


def bin_seeds(points: np.ndarray, bandwidth: float) -> np.ndarray:
    """One point from each cell of a grid as fine as the bandwidth."""
    return points[np.sort(np.unique((points / bandwidth).round(), axis=0, return_index=True)[1])]


def shift(
    points: np.ndarray, seeds: np.ndarray, bandwidth: float, kernel: str
) -> tuple[np.ndarray, np.ndarray]:
    """Climb from each seed. Gives the distinct places reached, and the kernel's weight at each."""
    middle = np.median(points, axis=0)  # keeps float32 exact enough wherever the data lies
    data, moving = ((values - middle) / bandwidth for values in (points, seeds))
    ones = np.ones((len(data), 1))
    # [seed, 1, -|seed|²/2] @ this = -|seed - point|²/2.
    against = np.hstack([data, -0.5 * np.square(data).sum(1, keepdims=True), ones]).T.astype(
        np.float32
    )
    summed = np.hstack([data, ones]).astype(np.float32)
    rows = max(8, _CELLS // len(data))
    buffer, places, weights = np.empty((rows, len(data)), np.float32), [], []
    for iteration in range(MAX_ITERATIONS + 1):
        square = -0.5 * np.square(moving).sum(1, keepdims=True)
        lifted = np.hstack([moving, np.ones_like(square), square]).astype(np.float32)
        sums = np.empty((len(moving), summed.shape[1]), np.float32)
        for first in range(0, len(moving), rows):
            part = lifted[first : first + rows]
            near = np.matmul(part, against, out=buffer[: len(part)])
            if kernel == "flat":
                np.greater_equal(near, -0.5, out=near)
            else:  # twice as narrow, for a like reach; clipped, as denormal numbers are slow
                np.exp(np.multiply(near.clip(-12, 0, out=near), 4, out=near), out=near)
            np.matmul(near, summed, out=sums[first : first + rows])
        alive = sums[:, -1] > 1e-6
        weight = sums[alive, -1]
        moved = sums[alive, :-1].astype(np.float64) / weight[:, None]
        done = (np.linalg.norm(moved - moving[alive], axis=1) <= TOLERANCE) | (
            iteration == MAX_ITERATIONS
        )
        places.append(moved[done])
        weights.append(weight[done])
        # Seeds that have met go on as one.
        moving = moved[~done]
        cells = (moving / (TOLERANCE if kernel == "flat" else 0.02)).round() + 0.0
        moving = moving[
            np.unique(cells.view(f"V{cells.itemsize * cells.shape[1]}"), return_index=True)[1]
        ]
        if not len(moving):
            break
    return np.concatenate(places) * bandwidth + middle, np.concatenate(weights)


def merge(places: np.ndarray, weights: np.ndarray, bandwidth: float) -> np.ndarray:
    """The modes, heaviest first: of places within a bandwidth of each other, the heaviest stays."""
    left, modes = places[np.lexsort([*places.T[::-1], weights])[::-1]], []
    while len(left):
        modes.append(left[0])
        left = left[np.linalg.norm(left - left[0], axis=1) > bandwidth]
    return np.array(modes)
