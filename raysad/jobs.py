"""Independent pieces of work, and what runs them."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from raysad.progress import progress

Key = TypeVar("Key")
Job = Callable[[], Any]
Runner = Callable[[Sequence[Job], str], list[Any]]
"""Runs jobs under a description, and gives their results in order."""


def run_here(jobs: Sequence[Job], description: str, threads: int | None = None) -> list[Any]:
    """On threads: the jobs spend their time in libraries that let go of Python's lock."""
    results = []
    pool = ThreadPoolExecutor(threads or min(8, os.cpu_count() or 1))
    try:
        with threadpool_limits(1), progress(description, len(jobs)) as advance:
            for result in pool.map(lambda job: job(), jobs):
                results.append(result)
                advance(1)
    finally:
        pool.shutdown(cancel_futures=True)
    return results


def run_grouped(
    run: Runner, groups: Mapping[Key, Sequence[Job]], description: str
) -> dict[Key, list[Any]]:
    """All groups' jobs at once, so that one large group spreads as well as many small ones."""
    results = iter(run([job for jobs in groups.values() for job in jobs], description))
    return {key: list(islice(results, len(jobs))) for key, jobs in groups.items()}


def blocks(count: int, size: int) -> Iterator[slice]:
    return (slice(first, min(count, first + size)) for first in range(0, count, size))
