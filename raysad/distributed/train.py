"""The training loop on Ray Train, with each worker's windows from Ray Data."""

import logging
import os
import sys
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import ray.train
import torch
from ray.train.backend import Backend
from ray.train.collective import broadcast_from_rank_zero
from ray.train.torch import TorchConfig, TorchTrainer, get_device
from ray.util.queue import Queue

from raysad.distributed.runtime import connected
from raysad.distributed.windows import pieces_in, windows_dataset
from raysad.errors import RaysadError
from raysad.placement import Placement
from raysad.pose.network import Weights
from raysad.pose.training import Trainer, TrainingPlan, TrainingReport
from raysad.pose.windows import Windows

# Dealt out in turn, so that every worker sees every scene.
PIECES_PER_WORKER = 64
# More threads than this do nothing for a network this small.
MAX_THREADS = 4


class _OwnProcessGroup(TorchConfig):
    """Ray's set-up opens a port on every interface. On one machine, workers meet in a file."""

    @property
    def backend_cls(self) -> type[Backend]:
        return Backend


def train_on_ray(
    plan: TrainingPlan,
    windows: Windows,
    placement: Placement,
    report: Callable[[TrainingReport], None],
) -> Weights:
    workers = placement.workers or 1
    if workers > min(len(windows), plan.settings.train.batch_size):
        raise RaysadError(f"--workers {workers} is more than the windows in a batch. Lower it.")
    with (
        connected(placement) as cluster,
        tempfile.TemporaryDirectory(prefix="raysad-") as storage,
        _relayed(report) as reports,
    ):
        pieces = list(windows.pieces(max(1, len(windows) // (PIECES_PER_WORKER * workers))))
        threads = 1 if placement.cluster else min(MAX_THREADS, cluster.cpus // workers)
        logging.getLogger("ray.train").setLevel(logging.ERROR)
        trainer = TorchTrainer(
            _work,
            train_loop_config={
                "plan": plan,
                "reports": reports,
                "threads": threads,
                "storage": storage,
            },
            torch_config=_OwnProcessGroup() if cluster.on_loopback else TorchConfig(),
            scaling_config=ray.train.ScalingConfig(
                num_workers=workers,
                use_gpu=placement.gpu,
                resources_per_worker={"CPU": threads, "GPU": int(placement.gpu)},
            ),
            run_config=ray.train.RunConfig(name=f"raysad-{uuid.uuid4().hex}", storage_path=storage),
            # A dataset for each rank: Ray's own split would drop rows and vary from run to run.
            datasets={f"rank{rank}": _shard(pieces[rank::workers]) for rank in range(workers)},
            dataset_config=ray.train.DataConfig(datasets_to_split=[]),
        )
        try:
            return trainer.fit().return_value
        except ray.train.WorkerGroupError as error:
            for failure in error.worker_failures.values():
                if isinstance(failure, RaysadError):
                    raise failure from None
            raise


def _shard(pieces: list[Windows]) -> ray.data.Dataset:
    return windows_dataset([Windows.join(pieces)])


def _work(config: dict[str, Any]) -> Weights:
    context = ray.train.get_context()
    rank, ranks, device = context.get_world_rank(), context.get_world_size(), get_device()
    torch.set_num_threads(config["threads"])
    if ranks > 1 and not torch.distributed.is_initialized():
        loopback = "lo0" if sys.platform == "darwin" else "lo"
        os.environ.update(GLOO_SOCKET_IFNAME=loopback, NCCL_SOCKET_IFNAME=loopback)
        meeting = broadcast_from_rank_zero(f"file://{config['storage']}/{uuid.uuid4().hex}")
        backend = "gloo" if device.type == "cpu" else "nccl"
        torch.distributed.init_process_group(backend, meeting, world_size=ranks, rank=rank)
    shard = ray.train.get_dataset_shard(f"rank{rank}")
    batches = shard.iter_batches(batch_size=None, batch_format="pyarrow")
    windows = Windows.join([piece for batch in batches for _, piece in pieces_in(batch)])
    report = config["reports"].put_nowait if rank == 0 else lambda _: None
    return Trainer(config["plan"], device).fit(windows, report).weights()


@contextmanager
def _relayed(report: Callable[[TrainingReport], None]) -> Iterator[Queue]:
    """A queue that feeds `report` here. `ray.train.report` would stall every worker, and ends
    on the controller."""
    queue = Queue(actor_options={"num_cpus": 0})

    def relay() -> None:
        for item in iter(queue.get, None):
            report(item)

    thread = threading.Thread(target=relay, daemon=True)
    thread.start()
    try:
        yield queue
    finally:
        queue.put(None)
        thread.join()
        queue.shutdown()
