"""The pipeline of both recipes: describe, compare, cluster, vote. Scenes go through it together."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.spatial import KDTree
from scipy.special import ndtri

from raysad.crowds import entropy, meanshift, support
from raysad.crowds.method import Described
from raysad.crowds.paths import Paths, Tracks, describe
from raysad.crowds.scene import Scene, find_objects, survey
from raysad.crowds.settings import CrowdSettings
from raysad.jobs import Runner, blocks, run_grouped, run_here

# Fixed, so that results do not depend on the number of workers.
TRACKS_PER_JOB, SEEDS_PER_JOB = 2048, 256
FEWEST_TRACKS = 5
ODDEST_SHARE = 0.015
METHODS = {"support": support, "entropy": entropy}


@dataclass(frozen=True)
class Judged:
    """One feature's view of a scene."""

    vectors: np.ndarray
    modes: np.ndarray
    cluster: np.ndarray
    margin: np.ndarray
    """How far each track is above the feature's threshold. Above 0, the feature votes."""


@dataclass(frozen=True)
class Verdicts:
    paths: Paths
    features: dict[str, Judged]
    raw_score: np.ndarray
    """The margin that the deciding vote rests on."""
    reason: np.ndarray


def detect(
    tracks: Mapping[str, Tracks],
    settings: CrowdSettings,
    diagonals: Mapping[str, float],
    run: Runner = run_here,
) -> dict[str, Verdicts]:
    """Judge each scene's tracks. `diagonals` has the picture's size for those tracked in video."""
    method = METHODS[settings.method]
    steps = {name: each.step() for name, each in tracks.items()}
    jobs = {
        name: [
            partial(describe, each[block], steps[name])
            for block in blocks(len(each), TRACKS_PER_JOB)
        ]
        for name, each in tracks.items()
    }
    scenes = {
        name: _scene(Paths.join(parts), diagonals.get(name), settings)
        for name, parts in run_grouped(run, jobs, "Describing paths").items()
    }
    jobs = {
        name: [
            partial(method.describe, scene, block)
            for block in blocks(len(scene.paths), TRACKS_PER_JOB)
        ]
        for name, scene in scenes.items()
    }
    described = {
        name: Described.join(parts)
        for name, parts in run_grouped(run, jobs, "Comparing paths").items()
    }
    samples = {
        (name, feature): vectors[scene.reference]
        for name, scene in scenes.items()
        for feature, vectors in described[name].vectors.items()
    }
    modes = _find_modes(samples, settings, run)
    return {
        name: _vote(scene, described[name], {f: modes[name, f] for f in method.FEATURES}, settings)
        for name, scene in scenes.items()
    }


def _scene(paths: Paths, diagonal: float | None, settings: CrowdSettings) -> Scene:
    owner = np.arange(len(paths))
    if diagonal and settings.method == "support":
        objects = find_objects(paths, diagonal)
        # With only a few objects in view, their points are all there is to compare.
        owner = objects if len(np.unique(objects)) >= FEWEST_TRACKS else owner
    return survey(paths, owner, settings.seed)


def _find_modes(
    samples: dict[tuple[str, str], np.ndarray], settings: CrowdSettings, run: Runner
) -> dict[tuple[str, str], np.ndarray]:
    bandwidths, jobs = {}, {}
    for key, points in samples.items():
        bandwidths[key] = meanshift.estimate_bandwidth(points, settings.cluster.bandwidth_quantile)
        seeds = meanshift.bin_seeds(points, bandwidths[key])
        jobs[key] = [
            partial(meanshift.shift, points, seeds[block], bandwidths[key], settings.cluster.kernel)
            for block in blocks(len(seeds), SEEDS_PER_JOB)
        ]
    modes = {}
    for key, parts in run_grouped(run, jobs, "Clustering").items():
        places, weights = (np.concatenate(each) for each in zip(*parts, strict=True))
        modes[key] = meanshift.merge(places, weights, bandwidths[key])
    return modes


def _vote(
    scene: Scene, described: Described, modes: dict[str, np.ndarray], settings: CrowdSettings
) -> Verdicts:
    features, columns = METHODS[settings.method].FEATURES, []
    for name, feature in features.items():
        vectors = described.vectors[name]
        oddness = (
            described.oddness[name] if described.oddness else entropy.entropy(vectors, modes[name])
        )
        usual, *high = np.quantile(oddness[scene.reference], [0.5, *feature.spread_quantiles])
        spread = max(
            ((np.array(high) - usual) / ndtri(feature.spread_quantiles)).min(), feature.least_spread
        )
        # In video, a point is judged half by itself and half by its object's longest track.
        oddness = (oddness + oddness[scene.owner]) / 2
        columns.append(feature.gain * ((oddness - usual) / spread - settings.threshold))
    margins = np.column_stack(columns)
    deciding = np.sort(margins, axis=1)[:, -settings.votes]
    # In an orderly scene, the very oddest tracks need not go so far.
    relief = np.clip(-np.quantile(deciding[scene.reference], 1 - ODDEST_SHARE), 0, settings.relief)
    judged = {
        name: Judged(vectors, modes[name], KDTree(modes[name]).query(vectors)[1], margin + relief)
        for (name, vectors), margin in zip(described.vectors.items(), margins.T, strict=True)
    }
    reasons = np.array([feature.reason for feature in features.values()])
    return Verdicts(scene.paths, judged, deciding + relief, reasons[margins.argmax(axis=1)])
