"""Progress of long work: a bar on a terminal, and now and then a log line anywhere else."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("raysad")
LOG_EVERY_SECONDS = 10
Advance = Callable[[int], None]
"""Hears how many more units are done."""


@contextmanager
def progress(description: str, total: int) -> Iterator[Advance]:
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(description, total=total or None)
            yield lambda count: bar.advance(task, count)
        return
    done, due = 0, time.monotonic() + LOG_EVERY_SECONDS

    def advance(count: int) -> None:
        nonlocal done, due
        done += count
        if time.monotonic() >= due:
            log.info("%s: %s", description, f"{done / total:.0%}" if total else f"{done:,}")
            due = time.monotonic() + LOG_EVERY_SECONDS

    yield advance
