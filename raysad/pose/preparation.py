"""From footage to what training takes, a batch at a time, so that memory stays bounded."""

import hashlib
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from raysad.errors import RaysadError
from raysad.footage import Footage
from raysad.pose.calibration import last_share
from raysad.pose.expectation import fit_expectation
from raysad.pose.model import TrainedNetwork
from raysad.pose.network import Weights
from raysad.pose.normalise import fit_normaliser
from raysad.pose.settings import PoseSettings
from raysad.pose.training import TrainingPlan
from raysad.pose.windows import Timeline, Windows, lay_out

Piece = TypeVar("Piece")
SAMPLE_WINDOWS = 20_000
# Pieces are dealt to workers at random, and so must be many and small.
PIECES_PER_BATCH = 128
MOST_HELD_OUT = 500_000


@dataclass(frozen=True)
class Prepared(Generic[Piece]):
    plan: TrainingPlan
    pieces: list[Piece]
    """Runs of training windows, shuffled."""
    sample: np.ndarray
    """Training windows from all over the footage, cut and shuffled."""
    cameras: np.ndarray
    """Whose they are."""
    held_out: Footage
    """Kept out of training, for calibration."""
    digest: str
    """Of the training windows."""

    def network(self, weights: Weights, most: int = SAMPLE_WINDOWS) -> TrainedNetwork:
        """With these weights, and an expectation fitted on at most so many windows."""
        settings = self.plan.settings
        network = TrainedNetwork(settings, weights, self.plan.normaliser.scaler)
        if not settings.score.relative:
            return network
        affordable = settings.calibration.max_network_calls // network.calls_per_window
        some = slice(max(1, min(most, affordable)))
        scorer = network.scorer(self.held_out.frame_size)
        expectation = fit_expectation(scorer, self.sample[some], self.cameras[some])
        return replace(network, expectation=expectation)


def prepare(
    batches: Iterable[Footage],
    settings: PoseSettings,
    store: Callable[[Windows], Any] = lambda piece: piece,
) -> Prepared[Any]:
    """`store` may move each piece out of this process."""
    random, digest = np.random.default_rng(settings.seed), hashlib.sha256()
    pieces, held, count = list[Any](), list[Footage](), 0
    samples: list[tuple[np.ndarray, np.ndarray]] = []
    for footage in batches:
        timeline, held_out = _split(footage, settings)
        windows, names = timeline.windows, [clip.camera for clip in timeline.footage.clips]
        count += len(windows)
        digest.update(windows.digest().encode())
        pieces += map(store, windows.pieces(math.ceil(len(windows) / PIECES_PER_BATCH) or 1))
        chosen = random.permutation(len(windows))[:SAMPLE_WINDOWS]
        samples.append((windows.cut(chosen), np.array(names)[timeline.window_clips[chosen]]))
        each = SAMPLE_WINDOWS // len(samples)
        samples = [(cut[:each].copy(), cameras[:each]) for cut, cameras in samples]
        held = thinned([*held, *held_out], MOST_HELD_OUT, settings.seed)
    if not held or not count:
        raise RaysadError(
            f"{footage.source} has too little to train and calibrate on. It needs at least a few "
            f"seconds of continuous tracks, at {footage.fps:g} frames a second (--fps)."
        )
    order = random.permutation(sum(len(cut) for cut, _ in samples))
    sample, cameras = (np.concatenate(parts)[order] for parts in zip(*samples, strict=True))
    plan = TrainingPlan(
        settings, fit_normaliser(sample, settings.window, footage.frame_size), count
    )
    shuffled = [pieces[number] for number in random.permutation(len(pieces))]
    return Prepared(plan, shuffled, sample, cameras, joined(held), digest.hexdigest())


def _split(footage: Footage, settings: PoseSettings) -> tuple[Timeline, list[Footage]]:
    """What to train on, and the footage kept from it, if there is enough for both."""
    for share in (settings.calibration.held_out, 0.5):
        held = last_share(footage, share, settings.seed)
        held_out = footage.where(held)
        if len(lay_out(held_out, settings.window).windows):
            return lay_out(footage.where(~held), settings.window), [held_out]
    return lay_out(footage, settings.window), []


def thinned(batches: list[Footage], rows: int, seed: int) -> list[Footage]:
    """Each batch cut to its part of `rows`, in stretches from every camera."""
    if sum(len(footage.table) for footage in batches) <= rows:
        return batches
    shares = (min(1, rows / len(batches) / len(footage.table)) for footage in batches)
    return [
        footage.where(last_share(footage, share, seed))
        for footage, share in zip(batches, shares, strict=True)
    ]


def joined(batches: list[Footage]) -> Footage:
    """Batches can share a clip's name, so each one's number goes in front."""
    if len(batches) == 1:
        return batches[0]
    tables = [
        each.table.set_column(
            0, "clip", pc.binary_join_element_wise(f"{number:06}", each.table["clip"], "/")
        )
        for number, each in enumerate(batches)
    ]
    return replace(batches[0], table=pa.concat_tables(tables, promote_options="default"))
