"""The default's features: how little the rest of the scene vouches for a track."""

import numpy as np
from scipy.spatial import KDTree

from raysad.crowds.method import Described, Feature
from raysad.crowds.paths import PROBES, Paths, as_columns
from raysad.crowds.scene import Scene

FEATURES = {
    "route": Feature("off_route", least_spread=0.2, spread_quantiles=(0.8, 0.95), gain=1),
    "direction": Feature("against_flow", least_spread=0.2),
    # Queues and hurrying are common, so the spread of speeds is taken from far out.
    "fast": Feature("too_fast", least_spread=0.11, spread_quantiles=(0.98,), gain=1.4),
    "slow": Feature("too_slow", least_spread=0.35, spread_quantiles=(0.98,)),
    "turning": Feature("erratic", least_spread=0.16, gain=1.7),
}
ALIKE_TRACKS, NEARBY_PROBES = 10, 48
# How fast two headings stop counting as alike: to a half at about 40°.
SHARPNESS = 3.0
# As shares of the scene's extent and pace, and of a right angle: anything less is noise.
CLOSE, STILL, STRAIGHT = 0.02, 0.2, 0.05
# Taking e times as long as others on a route counts as straying by this much of the extent.
DURATION_WEIGHT = 0.1


def describe(scene: Scene, block: slice) -> Described:
    paths, others = scene.paths[block], scene.paths[scene.reference]
    count = int(np.clip(len(others) // 10, 2, ALIKE_TRACKS))

    def alike_routes(ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The logarithm of the distance to the nearest few, and which they are."""
        distance, index = _nearest(scene, block, theirs[:, None], ours[:, None], count)
        weights = 1 / np.arange(2, count + 2)
        return np.log(distance[:, 0] @ weights / weights.sum() + CLOSE), index[:, 0]

    route, routes = _routes(paths, scene), _routes(others, scene)
    apart, alike = alike_routes(route, routes)
    apart_reversed, _ = alike_routes(_routes(paths, scene, backwards=True), routes)
    apart_anywhere, _ = alike_routes(
        *(_routes(each, scene, centred=True) for each in (paths, others))
    )

    ours, theirs = (as_columns(each.place).reshape(-1, PROBES, 2) for each in (paths, others))
    _, probes = _nearest(
        scene, block, theirs, ours, int(np.clip(len(others), PROBES, NEARBY_PROBES))
    )
    velocity = (paths.velocity / scene.pace).astype(np.complex64)
    nearby = (others.velocity / scene.pace).astype(np.complex64).ravel()[probes]
    pace = np.log(abs(velocity) + STILL)
    nearby_speed = np.sort(abs(nearby), axis=2)
    slower, faster = (np.log(nearby_speed[..., probes.shape[2] * n // 4] + STILL) for n in (1, 3))
    turning = _turning(paths, scene)

    oddness = {
        "route": (apart + apart_anywhere) / 2,
        # Two signs of the wrong way: the route is commoner in reverse, and people come towards it.
        "direction": (apart - apart_reversed + 0.4 * _oncoming(velocity, nearby)).clip(0),
        "fast": np.median(pace - faster, axis=1),
        "slow": np.median(slower - pace, axis=1),
        # A bend that others on the route take too is half forgiven.
        "turning": turning - 0.5 * np.median(_turning(others, scene)[alike], axis=1),
    }
    vectors = {
        "route": route,
        "direction": as_columns((velocity / (abs(velocity) + STILL)).mean(axis=1, dtype=complex)),
        "fast": np.column_stack([pace.mean(axis=1), faster.mean(axis=1)]),
        "slow": np.column_stack([pace.mean(axis=1), slower.mean(axis=1)]),
        "turning": np.column_stack([turning, pace.mean(axis=1)]),
    }
    return Described(vectors, oddness)


def _routes(
    paths: Paths, scene: Scene, backwards: bool = False, centred: bool = False
) -> np.ndarray:
    """Vectors whose distance is that between two routes' points, as a share of the extent."""
    points = paths.route[:, :: -3 if backwards else 3]
    points = (points - centred * points.mean(axis=1, keepdims=True)) / np.sqrt(points.shape[1])
    return np.column_stack(
        [as_columns(points) / scene.extent, DURATION_WEIGHT * np.log(paths.duration)]
    )


def _oncoming(velocity: np.ndarray, nearby: np.ndarray) -> np.ndarray:
    """The log of how many come the other way, over how many go its way, along each track."""
    speed, nearby_speed = abs(velocity), abs(nearby)
    cosine = (nearby * velocity[..., None].conj()).real / (nearby_speed * speed[..., None] + 1e-9)
    moving, nearby_moving = _moving(speed), _moving(nearby_speed)
    along, against = (
        (np.exp(SHARPNESS * (c - 1)) * nearby_moving).sum(2) for c in (cosine, -cosine)
    )
    return (np.log((against + 1) / (along + 1)) * moving).sum(axis=1) / (moving.sum(axis=1) + 1)


def _turning(paths: Paths, scene: Scene) -> np.ndarray:
    return np.log(paths.swerve / (paths.energy + (0.5 * scene.pace) ** 2) + STRAIGHT)


def _moving(speed: np.ndarray) -> np.ndarray:
    """From 0 for standing, whose heading means nothing, to 1 for walking."""
    return speed**2 / (speed**2 + STILL**2)


def _nearest(
    scene: Scene, block: slice, theirs: np.ndarray, ours: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """For points of (tracks, each, size), the `count` nearest of other objects' points."""
    each = theirs.shape[1]
    distance, index = KDTree(theirs.reshape(-1, theirs.shape[2])).query(ours, count + each)
    own = scene.reference[index // each] == scene.owner[block, None, None]
    keep = ~own & (np.cumsum(~own, axis=2, dtype=np.int16) <= count)
    return distance[keep].reshape(-1, each, count), index[keep].reshape(-1, each, count)
