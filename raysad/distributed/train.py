"""The training loop on Ray Train, with each worker's windows from Ray Data."""

import logging
import math
import os
import sys
import tempfile
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass, replace
from itertools import islice
from pathlib import Path

import ray.train
import torch
from ray.train.backend import Backend
from ray.train.collective import broadcast_from_rank_zero
from ray.train.torch import TorchConfig, TorchTrainer, get_device
from ray.util.queue import Queue
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from raysad.distributed.datasets import dataset_of
from raysad.distributed.runtime import connected, require_shared
from raysad.distributed.windows import pieces_in
from raysad.errors import RaysadError
from raysad.io.files import File
from raysad.io.runs import read_state, write_state
from raysad.placement import Placement
from raysad.pose.training import (
    REPORT_STEPS,
    Report,
    Trainer,
    TrainingPlan,
    TrainingReport,
    TrainingState,
)
from raysad.pose.windows import Windows

# A worker holds this many windows at a time, however many there are.
POOL_WINDOWS = 1_000_000
CHECKPOINTS, FEWEST_STEPS_BETWEEN, MOST_STEPS_BETWEEN = 10, 100, 2000
MAX_FAILURES = 5
# More threads than this do nothing for a network this small.
MAX_THREADS = 4


class _OwnProcessGroup(TorchConfig):
    """Ray's set-up opens a port on every interface. On one machine, workers meet in a file."""

    @property
    def backend_cls(self) -> type[Backend]:
        return Backend


def train_on_ray(
    plan: TrainingPlan,
    pieces: list[ray.ObjectRef],
    placement: Placement,
    storage: File,
    report: Report = lambda _: None,
    start: TrainingState | None = None,
    until: int | None = None,
) -> TrainingState:
    """It goes on from the last checkpoint in `storage`, or else from `start`."""
    workers = placement.workers or 1
    if workers > min(len(pieces), plan.settings.train.batch_size):
        raise RaysadError(f"--workers {workers} is more than so small a job can feed. Lower it.")
    plan = replace(plan, rounds=math.ceil(plan.windows / workers / POOL_WINDOWS))
    with connected(placement) as cluster, _relayed(report) as reports:
        require_shared(storage, "--out")
        # Trials and other jobs share a cluster, and there a worker takes one CPU.
        threads = 1 if placement.cluster or until else min(MAX_THREADS, cluster.cpus // workers)
        task = _Task(plan, len(pieces), threads, reports, start, until or plan.steps)
        logging.getLogger("ray.train").setLevel(logging.ERROR)
        # A dataset for each rank: Ray's own split would drop rows and vary from run to run.
        shards = {f"rank{rank}": dataset_of(pieces[rank::workers]) for rank in range(workers)}
        trainer = TorchTrainer(
            _work,
            train_loop_config={"task": task},
            torch_config=_OwnProcessGroup() if cluster.on_loopback else TorchConfig(),
            scaling_config=ray.train.ScalingConfig(
                num_workers=workers,
                use_gpu=placement.gpu,
                resources_per_worker={"CPU": threads, "GPU": int(placement.gpu)},
            ),
            run_config=ray.train.RunConfig(
                name="checkpoints" if until is None else uuid.uuid4().hex,
                storage_path=storage.path,
                storage_filesystem=storage.system,
                failure_config=ray.train.FailureConfig(max_failures=MAX_FAILURES),
                checkpoint_config=ray.train.CheckpointConfig(num_to_keep=2),
            ),
            datasets=shards,
            dataset_config=ray.train.DataConfig(datasets_to_split=[]),
        )
        outcome = trainer.fit().return_value
    if isinstance(outcome, RaysadError):
        raise outcome
    return outcome


@dataclass(frozen=True)
class _Task:
    plan: TrainingPlan
    pieces: int
    threads: int
    reports: Queue
    start: TrainingState | None
    until: int


def _work(config: dict[str, _Task]) -> TrainingState | RaysadError:
    task, context, device = config["task"], ray.train.get_context(), get_device()
    rank, ranks = context.get_world_rank(), context.get_world_size()
    torch.set_num_threads(task.threads)
    if ranks > 1 and not torch.distributed.is_initialized():
        loopback = "lo0" if sys.platform == "darwin" else "lo"
        os.environ.update(GLOO_SOCKET_IFNAME=loopback, NCCL_SOCKET_IFNAME=loopback)
        meeting = broadcast_from_rank_zero(Path(tempfile.gettempdir(), uuid.uuid4().hex).as_uri())
        backend = "gloo" if device.type == "cpu" else "nccl"
        torch.distributed.init_process_group(backend, meeting, world_size=ranks, rank=rank)
    trainer = Trainer(task.plan, device)
    if checkpoint := ray.train.get_checkpoint():
        with checkpoint.as_directory() as folder:
            trainer.restore(read_state(Path(folder)))
    elif task.start:
        trainer.restore(task.start)
    between = min(max(task.plan.steps // CHECKPOINTS, FEWEST_STEPS_BETWEEN), MOST_STEPS_BETWEEN)

    def report(latest: TrainingReport) -> None:
        if rank == 0:
            task.reports.put_nowait(astuple(latest))  # so the queue need not import torch
        if latest.step % between < REPORT_STEPS:
            with tempfile.TemporaryDirectory() as folder:
                write_state(trainer.state(), Path(folder))
                saved = ray.train.Checkpoint.from_directory(folder) if rank == 0 else None
                ray.train.report({"step": latest.step, **latest.losses}, saved)

    try:
        trainer.fit(
            _pools(rank, len(range(rank, task.pieces, ranks)), task.plan.rounds), report, task.until
        )
    except RaysadError as error:
        return error  # raised, it would be tried again
    return trainer.state()


def _pools(rank: int, count: int, rounds: int) -> Iterator[Windows]:
    batches = ray.train.get_dataset_shard(f"rank{rank}").iter_batches(
        batch_size=None, batch_format="pyarrow"
    )
    pieces = (piece for batch in batches for piece in pieces_in(batch))
    for number in range(rounds):
        yield Windows.join(list(islice(pieces, len(range(number, count, rounds)))))


@contextmanager
def _relayed(report: Report) -> Iterator[Queue]:
    """A queue that feeds `report` here. `ray.train.report` would stall every worker, and ends
    on the controller."""
    # On this node, so that it outlives any worker's.
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    queue = Queue(actor_options={"num_cpus": 0, "scheduling_strategy": here})

    def relay() -> None:
        for item in iter(queue.get, None):
            report(TrainingReport(*item))

    thread = threading.Thread(target=relay, daemon=True)
    thread.start()
    try:
        yield queue
    finally:
        queue.put(None)
        thread.join()
        queue.shutdown()
