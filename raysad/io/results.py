"""The results folder."""

from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from raysad.io.files import File, PathLike
from raysad.io.output import Layout
from raysad.io.tables import read_parquet, write_csv
from raysad.io.versioned import read_description, write_description
from raysad.results import PoseResults

FORMAT_VERSION = 1
REPORT = "report.html"
POSE_TABLES = ("frames", "people", "events", "poses")
RESULTS_FOLDER = Layout(
    "summary.json", (REPORT, "events.csv", *(f"{name}.parquet" for name in POSE_TABLES))
)


def write_results(results: PoseResults, folder: Path) -> None:
    for name in POSE_TABLES:
        write_parquet(getattr(results, name), folder / f"{name}.parquet")
    write_csv(results.events, folder / "events.csv")
    write_description(folder / RESULTS_FOLDER.marker, FORMAT_VERSION, results.summary)


def write_parquet(table: pa.Table, path: Path) -> None:
    # Building a dictionary of measured numbers takes most of the time, and saves nothing.
    text = [field.name for field in table.schema if pa.types.is_string(field.type)]
    parquet.write_table(table, path, use_dictionary=text)


def read_results(where: PoseResults | PathLike) -> PoseResults:
    if isinstance(where, PoseResults):
        return where
    folder = File.at(where)
    summary = read_description(folder, RESULTS_FOLDER.marker, FORMAT_VERSION, "results")
    tables = {name: read_parquet(folder / f"{name}.parquet") for name in POSE_TABLES}
    return PoseResults(**tables, summary=summary)
