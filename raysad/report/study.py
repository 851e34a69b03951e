"""A study, as a page of the objective against each setting, and as TensorBoard logs."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from raysad.configuration import flatten
from raysad.io.files import File
from raysad.report.page import write_page

NOT_SETTINGS = ("trial", "objective", "planted_auroc", "steps", "seconds")
# The plotting area of a chart of 320 by 220.
LEFT, WIDTH, TOP, HEIGHT = 60, 240, 15, 170


def write_study_logs(number: int, trial: Mapping[str, Any], folder: File) -> None:
    from torch.utils.tensorboard import SummaryWriter

    settings = {
        name: value if isinstance(value, int | float) else str(value)
        for name, value in flatten(trial["changes"])
    }
    with tempfile.TemporaryDirectory() as scratch:
        with SummaryWriter(scratch) as board:
            for rung in trial["history"][:-1]:
                board.add_scalar("objective", rung["objective"], rung["steps"])
            last = trial["history"][-1]
            board.add_hparams(
                settings, {"objective": last["objective"]}, run_name=".", global_step=last["steps"]
            )
        for file in Path(scratch).iterdir():
            (folder / f"trial-{number:03}" / file.name).write(file.read_bytes())


def write_study_report(trials: pa.Table, objective: str, path: Path) -> None:
    rows = trials.to_pylist()
    heights, height_ticks = _axis([row["objective"] for row in rows])
    charts = {}
    for name in trials.column_names:
        if name not in NOT_SETTINGS:
            places, ticks = _axis([row[name] for row in rows])
            charts[name] = {
                "dots": [
                    (LEFT + WIDTH * x, TOP + HEIGHT * (1 - y), row)
                    for x, y, row in zip(places, heights, rows, strict=True)
                ],
                "ticks": [(LEFT + WIDTH * x, text) for x, text in ticks],
            }
    levels = [(TOP + HEIGHT * (1 - y), text) for y, text in height_ticks]
    summary: dict[str, Any] = {"notes": [], "not_scored": {}}
    write_page(
        "study.html",
        path,
        summary=summary,
        rows=rows,
        objective=objective,
        charts=charts,
        levels=levels,
    )


def _axis(values: list[Any]) -> tuple[list[float], list[tuple[float, str]]]:
    """Each value's place from 0 to 1, and labelled ticks. Wide positive ranges are logarithmic."""
    if not all(type(value) in (int, float) for value in values):
        names = sorted({str(value) for value in values})
        places = {name: (at + 0.5) / len(names) for at, name in enumerate(names)}
        return [places[str(value)] for value in values], [(at, name) for name, at in places.items()]
    low, high = min(values), max(values)
    scale, spaced = (np.log, np.geomspace) if 0 < 20 * low < high else (np.asarray, np.linspace)

    def place(value: float) -> float:
        return (
            float((scale(value) - scale(low)) / (scale(high) - scale(low))) if high > low else 0.5
        )

    ticks = spaced(low, high, 4)
    ticks = np.unique(ticks.round() if isinstance(low, int) else ticks)
    return [place(value) for value in values], [(place(tick), f"{tick:.3g}") for tick in ticks]
