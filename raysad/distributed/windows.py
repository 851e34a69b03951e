"""Windows on Ray Data: one row holds a run of them, as the poses that they are cut from."""

from collections.abc import Callable, Iterator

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
from raysad.skeleton import JOINTS

# A task this long hides its overhead, and still loses little if its worker dies.
CALLS_PER_TASK = 200_000


def store_piece(piece: Windows) -> ray.ObjectRef:
    cells = {"keypoints": list_cell(piece.keypoints), "starts": list_cell(piece.starts)}
    return store(cells | {"spacing": [piece.spacing]})


def pieces_in(batch: pa.Table) -> Iterator[Windows]:
    for row in range(len(batch)):
        keypoints, starts = (batch[name][row].values.to_numpy() for name in ("keypoints", "starts"))
        yield Windows(keypoints.reshape(-1, len(JOINTS), 3), starts, batch["spacing"][row].as_py())


def score_on_ray(
    network: TrainedNetwork,
    windows: Windows,
    frame_size: tuple[int, int] | None,
    placement: Placement,
    finished: Callable[[np.ndarray], None],
) -> None:
    """`finished` hears what it would from `WindowScorer`, in the same order."""
    device = "cuda" if placement.gpu else "cpu"

    def score(batch: pa.Table) -> Iterator[pa.Table]:
        torch.set_num_threads(1)
        scorer = network.scorer(frame_size, device)
        for piece in pieces_in(batch):
            yield pa.table({"errors": list_cell(scorer(piece))})

    with connected(placement) as cluster:
        workers = placement.workers or (cluster.gpus if placement.gpu else cluster.cpus)
        most = CALLS_PER_TASK * (50 if placement.gpu else 1) // network.calls_per_window
        size = max(1, min(most, -(-len(windows) // (2 * workers))))
        scored = dataset_of(map(store_piece, windows.pieces(size))).map_batches(
            score,
            batch_size=None,
            batch_format="pyarrow",
            compute=ray.data.TaskPoolStrategy(placement.workers),
            scheduling_strategy="SPREAD",
            num_gpus=int(placement.gpu),
        )
        for batch in scored.iter_batches(batch_size=None, batch_format="pyarrow"):
            for cell in batch["errors"]:
                finished(cell.values.to_numpy().reshape(-1, network.settings.score.views, COLUMNS))
