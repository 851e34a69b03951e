"""The results folder."""

from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from raysad.errors import RaysadError
from raysad.io.files import File, PathLike
from raysad.io.output import Layout
from raysad.io.tables import read_parquet, write_csv
from raysad.io.versioned import read_description, write_description
from raysad.results import CrowdResults, PoseResults, Results

FORMAT_VERSION = 1
REPORT = "report.html"
KINDS: dict[str, type[Results]] = {"pose": PoseResults, "crowd": CrowdResults}
TABLES = {"pose": ("frames", "people", "events", "poses"), "crowd": ("tracks", "points")}
ALSO_CSV = ("events", "tracks")
RESULTS_FOLDER = Layout(
    "summary.json",
    (
        REPORT,
        *(f"{name}.csv" for name in ALSO_CSV),
        *(f"{name}.parquet" for names in TABLES.values() for name in names),
    ),
)


def write_results(results: Results, folder: Path) -> None:
    for name in TABLES[results.summary["detector"]]:
        write_parquet(getattr(results, name), folder / f"{name}.parquet")
        if name in ALSO_CSV:
            write_csv(getattr(results, name), folder / f"{name}.csv")
    write_description(folder / RESULTS_FOLDER.marker, FORMAT_VERSION, results.summary)


def write_parquet(table: pa.Table, path: Path) -> None:
    # Building a dictionary of measured numbers takes most of the time, and saves nothing.
    text = [field.name for field in table.schema if pa.types.is_string(field.type)]
    parquet.write_table(table, path, use_dictionary=text)


def read_results(where: Results | PathLike) -> Results:
    if isinstance(where, Results):
        return where
    folder = File.at(where)
    summary = read_description(folder, RESULTS_FOLDER.marker, FORMAT_VERSION, "results")
    detector = str(summary.get("detector"))
    if detector not in KINDS:
        raise RaysadError(f"{folder / RESULTS_FOLDER.marker} is damaged: it names no detector.")
    tables = {name: read_parquet(folder / f"{name}.parquet") for name in TABLES[detector]}
    return KINDS[detector](**tables, summary=summary)
