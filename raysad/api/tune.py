"""`raysad tune`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from raysad.api.train import fit, training_batches
from raysad.configuration import flatten
from raysad.distributed.runtime import connected, token_place
from raysad.distributed.tune import Bench, Trial, run_trials
from raysad.errors import RaysadError
from raysad.evaluation.frames import frame_auroc
from raysad.evaluation.metrics import ranking
from raysad.footage import Footage
from raysad.io.files import File, PathLike
from raysad.io.inputs import Input, read_poses
from raysad.io.labels import read_frame_labels
from raysad.io.models import LOGS
from raysad.io.output import Layout, staged_folder
from raysad.io.results import REPORT
from raysad.io.runs import Run, run_folder
from raysad.io.settings import from_recipe, gather_changes
from raysad.io.tables import BATCH_ROWS, write_csv
from raysad.io.versioned import write_description
from raysad.placement import Placement
from raysad.pose import planted, search
from raysad.pose.evidence import window_scores
from raysad.pose.model import Model
from raysad.pose.pooling import pool
from raysad.pose.preparation import Prepared, joined, prepare, thinned
from raysad.pose.settings import RECIPES
from raysad.pose.training import TrainingState
from raysad.pose.windows import Windows, timeline_to_score
from raysad.progress import log, progress
from raysad.report.study import write_study_logs, write_study_report

FORMAT_VERSION = 1
STUDY_FOLDER = Layout("study.json", ("best", "trials.csv", LOGS, REPORT))
EXPECTATION_WINDOWS = 4000


@dataclass(frozen=True)
class Study:
    trials: pa.Table
    """Best first."""
    best: Model


@dataclass(frozen=True)
class Objective:
    """AUROC on labelled footage where there is some, and else on planted anomalies."""

    seed: int
    validation: Footage | None = None
    labels: Mapping[str, np.ndarray] | None = None
    protocol: str | None = None

    def __call__(self, prepared: Prepared[Windows], state: TrainingState) -> dict[str, float]:
        settings = prepared.plan.settings
        network = prepared.network(state.weights, EXPECTATION_WINDOWS)
        scorer = network.scorer(prepared.held_out.frame_size)
        cut, odd = planted.plant(prepared.held_out, settings.window, self.seed)
        stride = 1 + len(cut) * network.calls_per_window // settings.calibration.max_network_calls
        stride = min(stride, len(cut) // 2)
        errors = scorer(Windows.of_cut(cut[::stride]))[:, :, 0].mean(axis=1)
        auroc = ranking(odd[::stride], errors)["auroc"]
        if self.validation is None or self.labels is None:
            return {"objective": auroc, "planted_auroc": auroc}
        timeline = timeline_to_score(self.validation, settings)
        scores, _ = window_scores(timeline, scorer(timeline.windows), network.expectation)
        _, frames = pool(timeline, scores, settings.score)
        return {
            "objective": frame_auroc(self.validation, frames.raw, self.labels, self.protocol),
            "planted_auroc": auroc,
        }


def tune(
    poses: Input,
    out: PathLike | None = None,
    *,
    trials: int = 16,
    validation: Input | None = None,
    labels: PathLike | None = None,
    protocol: str | None = None,
    recipe: str | None = None,
    config: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int | None = None,
    address: str | None = None,
    workers: int | None = None,
    gpu: bool = False,
    format: str | None = None,
    fps: float | None = None,
    frame_size: tuple[int, int] | None = None,
    resume: bool = False,
    overwrite: bool = False,
) -> Study:
    """Search settings with short trials, then train the best at full length."""
    if (validation is None) != (labels is None):
        raise RaysadError("--validation and --labels go together.")
    if trials < 1:
        raise RaysadError(f"--trials is {trials}; it must be at least 1.")
    placement = Placement(address, workers, gpu)
    changes, searched = search.split_changes(
        gather_changes(config, settings, {"recipe": recipe, "seed": seed})
    )
    recipe, base = from_recipe(RECIPES, changes)
    search.check(searched, base)
    objective = Objective(base.seed)
    if validation is not None and labels is not None:
        held = read_poses(validation, fps, frame_size, format)
        masks = read_frame_labels(labels, {clip.name: clip.last_frame + 1 for clip in held.clips})
        # These fail now, if they will, and not in the first trial.
        timeline_to_score(held, base)
        frame_auroc(held, np.zeros(sum(clip.length for clip in held.clips)), masks, protocol)
        objective = Objective(base.seed, held, masks, protocol)
    with (
        run_folder(out, resume, overwrite) as run,
        staged_folder(out, STUDY_FOLDER, overwrite) as stage,
    ):
        sample: list[Footage] = []
        for batch in training_batches(poses, fps, frame_size, format):
            sample = thinned([*sample, batch], BATCH_ROWS, base.seed)
        footage = joined(sample)
        bench = Bench(footage, prepare([footage], base), searched, objective, placement, run.folder)
        with connected(placement, dashboard=True, trains=True) as cluster:
            facts = {
                "input": bench.prepared.digest,
                "tune": searched.model_dump(),
                "labels": labels and str(File.at(labels)),
            }
            run.begin(base.flat() | facts)
            if cluster.dashboard:
                log.info("Ray's dashboard: %s (token in %s)", cluster.dashboard, token_place())
            log.info("To watch: tensorboard --logdir %s", run.folder / LOGS)
            record, count = run.folder / "trials.json", len(searched.grid) or trials
            done: list[Trial] = json.loads(record.bytes()) if record.exists() else []
            with progress("Trials", count) as advance:
                advance(len(done))

                def finished(trial: Trial) -> None:
                    done.append(trial)
                    write_study_logs(len(done), trial, run.folder / LOGS)
                    record.write(json.dumps(done).encode())
                    advance(1)

                run_trials(bench, count, done.copy(), cluster, finished)
            if len(done) < count:
                raise KeyboardInterrupt  # Tune takes Ctrl-C itself, and returns
            table, winner = _ranked(done)
            best = fit(
                training_batches(poses, fps, frame_size, format),
                recipe,
                base.changed(winner["changes"]),
                placement,
                Run(run.folder / f"best-{len(done)}"),
                stage and _made(stage / "best"),
            )
        if stage:
            (run.folder / LOGS).copy_to(stage / LOGS)
            write_csv(table, stage / "trials.csv")
            kind = "AUROC on planted anomalies" if labels is None else "AUROC on the labelled poses"
            write_study_report(table, kind, stage / REPORT)
            content = {
                "objective": kind,
                "best": winner["changes"],
                "tune": searched.model_dump(),
                "trials": done,
            }
            write_description(stage / STUDY_FOLDER.marker, FORMAT_VERSION, content)
    return Study(table, best)


def _made(folder: Path) -> Path:
    folder.mkdir()
    return folder


def _ranked(done: list[Trial]) -> tuple[pa.Table, Trial]:
    """Trials that ran to the end come first: an early score is not comparable."""
    numbered = sorted(
        enumerate(done, 1),
        key=lambda pair: (-len(pair[1]["history"]), -pair[1]["history"][-1]["objective"]),
    )
    rows = [
        {"trial": number, "objective": 0, "planted_auroc": None}
        | trial["history"][-1]
        | dict(flatten(trial["changes"]))
        for number, trial in numbered
    ]
    names = dict.fromkeys(name for row in rows for name in row)
    return pa.table({name: [row.get(name) for row in rows] for name in names}), numbered[0][1]
