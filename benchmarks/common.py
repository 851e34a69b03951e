"""Timing, and the arguments that every benchmark takes."""

import argparse
import json
import logging
import shlex
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

# Each pose benchmark, and its protocol.
SETS = {"HR-Avenue": "hr-avenue", "HR-ShanghaiTech": None}
FRAME_SIZES = {"HR-Avenue": (640, 360), "HR-ShanghaiTech": (856, 480)}
PROTOCOLS = Path(__file__).parent / "protocols"
# In a small process of its own, because a child's peak memory starts at its parent's.
_MEASURE = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print([time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20])
"""


def parser(description: str | None, data: bool = True) -> argparse.ArgumentParser:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("raysad").setLevel(logging.INFO)
    arguments = argparse.ArgumentParser(description=description)
    if data:
        arguments.add_argument("data", type=Path, help="public data: see docs/benchmarks.md")
    return arguments


def with_placement(arguments: argparse.ArgumentParser) -> argparse.ArgumentParser:
    arguments.add_argument("--address")
    arguments.add_argument("--workers", type=int)
    arguments.add_argument("--gpu", action="store_true")
    return arguments


def placement(given: argparse.Namespace) -> dict[str, Any]:
    return {"address": given.address, "workers": given.workers, "gpu": given.gpu}


def seconds(work: Callable[[], Any], repeats: int = 3) -> float:
    """The median."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def command(*arguments: object) -> tuple[float, float]:
    """Run raysad as a user does. Gives its seconds, and its largest process's peak gigabytes."""
    program = [sys.executable, "-m", "raysad", *map(str, arguments)]
    return json.loads(subprocess.check_output([sys.executable, "-c", _MEASURE, *program]))


def baseline(program: str | None, threads: int) -> dict[str, float]:
    """Windows a second from a program that prints {"train": ..., "score": ...}."""
    if program is None:
        return {"train": float("nan"), "score": float("nan")}
    return json.loads(subprocess.check_output([*shlex.split(program), "--threads", str(threads)]))


def row(*cells: object) -> None:
    """One row of a Markdown table."""
    print(
        "| " + " | ".join(f"{c:.3f}" if isinstance(c, float) else str(c) for c in cells) + " |",
        flush=True,
    )
