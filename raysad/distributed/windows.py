"""Windows on Ray Data: one row holds a run of them, as the poses that they are cut from."""

import itertools
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import ray.data
import torch

from raysad.distributed.datasets import dataset_of, list_cell, store
from raysad.distributed.runtime import connected
from raysad.placement import Placement
from raysad.pose.model import TrainedNetwork
from raysad.pose.scorer import COLUMNS
from raysad.pose.windows import Windows
from raysad.progress import Advance
from raysad.skeleton import JOINTS

# A task this long hides its overhead, and still loses little if its worker dies.
CALLS_PER_TASK = 200_000


def store_piece(piece: Windows, number: int = 0) -> ray.ObjectRef:
    cells = {"keypoints": list_cell(piece.keypoints), "starts": list_cell(piece.starts)}
    return store(cells | {"number": [number], "spacing": [piece.spacing]})


def pieces_in(batch: pa.Table) -> Iterator[tuple[int, Windows]]:
    for row in range(len(batch)):
        keypoints, starts = (batch[name][row].values.to_numpy() for name in ("keypoints", "starts"))
        piece = Windows(
            keypoints.reshape(-1, len(JOINTS), 3), starts, batch["spacing"][row].as_py()
        )
        yield batch["number"][row].as_py(), piece


def score_on_ray(
    network: TrainedNetwork,
    windows: Windows,
    frame_size: tuple[int, int] | None,
    placement: Placement,
    advance: Advance,
) -> np.ndarray:
    """What `WindowScorer` gives, from tasks."""
    device = "cuda" if placement.gpu else "cpu"

    def score(batch: pa.Table) -> Iterator[pa.Table]:
        torch.set_num_threads(1)
        scorer = network.scorer(frame_size, device)
        for number, piece in pieces_in(batch):
            yield pa.table({"number": [number], "errors": list_cell(scorer(piece))})

    errors = np.empty((len(windows), network.settings.score.views, COLUMNS), np.float32)
    with connected(placement) as cluster:
        workers = placement.workers or (cluster.gpus if placement.gpu else cluster.cpus)
        most = CALLS_PER_TASK * (50 if placement.gpu else 1) // network.calls_per_window
        size = max(1, min(most, -(-len(windows) // (2 * workers))))
        scored = dataset_of(map(store_piece, windows.pieces(size), itertools.count())).map_batches(
            score,
            batch_size=None,
            batch_format="pyarrow",
            compute=ray.data.TaskPoolStrategy(placement.workers),
            scheduling_strategy="SPREAD",
            num_gpus=int(placement.gpu),
        )
        for batch in scored.iter_batches(batch_size=None, batch_format="pyarrow"):
            for number, cell in zip(batch["number"].to_pylist(), batch["errors"], strict=True):
                part = errors[number * size : (number + 1) * size]
                part[:] = cell.values.to_numpy().reshape(part.shape)
                advance(len(part))
    return errors
