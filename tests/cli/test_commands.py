import csv
import json
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import psutil
import pytest
from pyarrow import parquet

from tests.helpers import free_port, run, wait_for

ROOT = Path(__file__).parents[2]


def test_help_imports_neither_torch_nor_ray():
    command = [sys.executable, "-X", "importtime", "-m", "raysad", "train", "--help"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in shown.stderr.splitlines()}
    assert "typer" in imported and not imported & {"torch", "ray"}


def test_demo_finds_the_three_odd_people(tmp_path):
    shown = run("demo", cwd=tmp_path)
    assert shown.returncode == 0, shown.stderr
    assert "synthetic" in shown.stdout and "raysad-demo/results/report.html" in shown.stdout
    assert (
        "against_flow" in shown.stdout and "raysad-demo/crowd-results/report.html" in shown.stdout
    )
    folder = tmp_path / "raysad-demo"
    with open(folder / "results/events.csv") as file:
        reasons = {event["track"]: event["reason"] for event in csv.DictReader(file)}
    assert reasons == {"runner": "whole_body", "fall": "whole_body", "odd_arm": "left_arm"}
    measured = run("evaluate", folder / "results", "--labels", folder / "labels", "--json")
    assert json.loads(measured.stdout)["auroc"] > 0.95


def test_calibrate_then_score(model_folder, odd, normal, tmp_path):
    parquet.write_table(normal, tmp_path / "normal.parquet")
    parquet.write_table(odd.poses, tmp_path / "odd.parquet")
    (tmp_path / "config.yaml").write_text("events:\n  min_seconds: 0.2\n")
    calibrated = run(
        "calibrate",
        model_folder,
        "normal.parquet",
        "--out",
        "new",
        "--config",
        "config.yaml",
        cwd=tmp_path,
    )
    assert "highest normal score" in calibrated.stderr
    scored = run(
        "score", "new", "odd.parquet", "--out", "results", "--frame-size", "960x540", cwd=tmp_path
    )
    assert "left_arm" in scored.stdout
    summary = json.loads((tmp_path / "results/summary.json").read_text())
    assert (summary["frame_size"], summary["settings"]["events"]["min_seconds"]) == (
        [960, 540],
        0.2,
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "nowhere does not exist"),
        (["normal.parquet", "--set", "train.step=5"], "Did you mean 'train.steps'"),
        (["normal.parquet", "--workers", "200"], "needs 200 CPUs"),
        (["normal.parquet", "--frame-size", "big"], "WIDTHxHEIGHT"),
    ],
)
def test_a_mistake_gets_status_2_and_one_line(normal, tmp_path, arguments, message):
    parquet.write_table(normal, tmp_path / "normal.parquet")
    failed = run("train", *arguments, "--out", "model", cwd=tmp_path)
    assert (failed.returncode, len(failed.stderr.splitlines())) == (2, 1)
    assert message in failed.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["normal.parquet"]


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    command = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(command, capture_output=True, check=True)
    packed = zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()
    source = [p for p in (ROOT / "raysad").rglob("*.*") if "__pycache__" not in p.parts]
    assert {p.relative_to(ROOT).as_posix() for p in source} <= {*packed}


def test_serve_ends_cleanly_when_terminated(model_folder):
    command = [sys.executable, "-m", "raysad", "serve", model_folder, "--port", str(free_port())]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        assert any("Serving at" in line for line in server.stderr)
        started = psutil.Process(server.pid).children(recursive=True)
        server.terminate()
        assert "SIGTERM received" not in server.stderr.read()
    assert server.returncode == 128 + signal.SIGTERM
    wait_for(lambda: not any(process.is_running() for process in started))
