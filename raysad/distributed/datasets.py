"""Ray Data, set to stay quiet: raysad shows its own progress."""

import logging
import pickle
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import ray.data

from raysad.jobs import Job, Runner, run_here
from raysad.progress import progress

TASKS_PER_WORKER = 4


def store(columns: Mapping[str, Any]) -> ray.ObjectRef:
    """One block, in the object store, which spills to disk what does not fit."""
    return ray.put(pa.table(columns))


def dataset_of(blocks: Iterable[ray.ObjectRef]) -> ray.data.Dataset:
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    context.execution_options.preserve_order = True  # scoring and seeded training rely on it
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    return ray.data.from_arrow_refs(list(blocks))


def runner(workers: int | None, cpus: int) -> Runner:
    """Runs jobs on Ray Data, a block of them a task. What jobs share is stored once."""

    def run(jobs: Sequence[Job], description: str) -> list[Any]:
        shared, results = ray.put(jobs), [None] * len(jobs)

        def work(batch: pa.Table) -> pa.Table:
            everything = ray.get(shared)
            done = run_here([everything[n] for n in batch["number"].to_pylist()], description, 1)
            return batch.append_column(
                "result", pa.array(map(pickle.dumps, done), pa.large_binary())
            )

        tasks = min(len(jobs), TASKS_PER_WORKER * (workers or cpus))
        done = dataset_of(
            store({"number": range(n, len(jobs), tasks)}) for n in range(tasks)
        ).map_batches(
            work,
            batch_size=None,
            batch_format="pyarrow",
            compute=ray.data.TaskPoolStrategy(workers),
            scheduling_strategy="SPREAD",
        )
        with progress(description, len(jobs)) as advance:
            for row in done.iter_rows():
                results[row["number"]] = pickle.loads(row["result"])
                advance(1)
        return results

    return run


def list_cell(values: np.ndarray) -> pa.Array:
    """A column of one row that holds all of `values`, without a copy."""
    return pa.LargeListArray.from_arrays([0, values.size], values.ravel())
