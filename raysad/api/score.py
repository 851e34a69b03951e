"""`raysad score`."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from raysad.errors import RaysadError
from raysad.io.files import PathLike
from raysad.io.inputs import Input, read_poses
from raysad.io.models import read_model
from raysad.io.output import staged_folder
from raysad.io.results import REPORT, RESULTS_FOLDER, write_results
from raysad.io.runs import ScoredSoFar, run_folder
from raysad.io.settings import gather_changes
from raysad.placement import Placement
from raysad.pose.model import Model, TrainedNetwork
from raysad.pose.verdicts import judge
from raysad.pose.windows import Timeline, timeline_to_score
from raysad.progress import log, progress
from raysad.report.poses import write_pose_report
from raysad.results import PoseResults

# About five minutes on one core. Past it, processes gain more over threads than Ray costs.
CALLS_THAT_REPAY_RAY = 10_000_000
FIXED_BY_TRAINING = ("window.", "network.", "train.", "score.relative", "recipe")


def score(
    model: Model | PathLike,
    poses: Input,
    out: PathLike | None = None,
    *,
    false_alarms_per_hour: float | None = None,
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
) -> PoseResults:
    """Score every person in every frame, and find the events."""
    placement, trained = Placement(address, workers, gpu), read_model(model)
    options = {"seed": seed, "calibration.false_alarms_per_hour": false_alarms_per_hour}
    used = with_changes(trained, gather_changes(config, settings, options))
    with (
        nullcontext() if out is None else run_folder(out, resume, overwrite) as run,
        staged_folder(out, RESULTS_FOLDER, overwrite) as stage,
    ):
        footage = read_poses(poses, fps, frame_size, format)
        timeline = timeline_to_score(footage, used.settings)

        def facts() -> dict[str, Any]:
            given = {"frame_size": footage.frame_size, "input": timeline.windows.digest()}
            return used.settings.flat() | {"model": used.name} | given

        so_far = ScoredSoFar(run, facts)
        results = judge(timeline, window_errors(used.network, timeline, placement, so_far), used)
        results.summary["notes"] += _threshold_notes(trained, used)
        for note in results.summary["notes"]:
            log.warning(note)
        if stage:
            write_results(results, stage)
            write_pose_report(results, stage / REPORT)
    return results


def with_changes(model: Model, changes: Mapping[str, Any]) -> Model:
    """The model under other scoring settings. Those that shaped its weights must stay."""
    before = model.settings.flat() | {"recipe": model.training.recipe}
    changed = model.settings.changed({name: v for name, v in changes.items() if name != "recipe"})
    after = changed.flat() | {"recipe": changes.get("recipe", before["recipe"])}
    for name in before:
        if name.startswith(FIXED_BY_TRAINING) and before[name] != after[name]:
            raise RaysadError(
                f"'{name}' is {before[name]} in this model. Train again to change it."
            )
    return replace(model, network=replace(model.network, settings=changed))


def window_errors(
    network: TrainedNetwork,
    timeline: Timeline,
    placement: Placement,
    so_far: ScoredSoFar,
    doing: str = "Scoring",
) -> np.ndarray:
    left = replace(timeline.windows, starts=timeline.windows.starts[len(so_far) :])
    frame_size, calls = timeline.footage.frame_size, len(left) * network.calls_per_window
    with progress(doing, len(left)) as advance:

        def finished(block: np.ndarray) -> None:
            so_far.add(block)
            advance(len(block))

        if len(left) and placement.needs_ray(calls > CALLS_THAT_REPAY_RAY):
            from raysad.distributed.windows import score_on_ray

            score_on_ray(network, left, frame_size, placement, finished)
        elif placement.gpu and not torch.cuda.is_available():
            raise RaysadError("--gpu needs a GPU, and torch finds none here. Leave out --gpu.")
        else:
            network.scorer(frame_size, "cuda" if placement.gpu else "cpu")(left, finished)
    return np.concatenate(so_far.blocks)


def _threshold_notes(trained: Model, used: Model) -> list[str]:
    before, after = trained.settings, used.settings
    if (before.score, before.events) != (after.score, after.events):
        return ["The threshold was calibrated under other settings. `raysad calibrate` redoes it."]
    rate = after.calibration.false_alarms_per_hour
    shortfall = used.calibration.offline.shortfall(rate)
    return [shortfall] if shortfall and rate != before.calibration.false_alarms_per_hour else []
