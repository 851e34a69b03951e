"""`raysad train` and `raysad calibrate`."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from raysad.api.convert import tell_of
from raysad.api.score import raw_scores, timeline_to_score, with_changes
from raysad.errors import RaysadError
from raysad.footage import Footage
from raysad.io.files import PathLike
from raysad.io.inputs import Input, read_poses
from raysad.io.models import LOGS, MODEL_FOLDER, read_model, write_model
from raysad.io.output import staged_folder
from raysad.io.settings import from_recipe, gather_changes
from raysad.placement import Placement
from raysad.pose import calibration
from raysad.pose.expectation import fit_expectation
from raysad.pose.model import Model, TrainedNetwork, TrainingRecord
from raysad.pose.network import Weights
from raysad.pose.normalise import fit_normaliser
from raysad.pose.settings import RECIPES, PoseSettings
from raysad.pose.training import TrainingPlan, TrainingReport
from raysad.pose.windows import Windows, lay_out
from raysad.progress import log, progress


def train(
    poses: Input,
    out: PathLike | None = None,
    *,
    recipe: str | None = None,
    config: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int | None = None,
    false_alarms_per_hour: float | None = None,
    address: str | None = None,
    workers: int | None = None,
    gpu: bool = False,
    format: str | None = None,
    fps: float | None = None,
    frame_size: tuple[int, int] | None = None,
    overwrite: bool = False,
) -> Model:
    """Learn how people normally move, and set the threshold on footage kept out of training."""
    from raysad.distributed.runtime import connected
    from raysad.distributed.train import train_on_ray

    placement = Placement(address, workers, gpu)
    options = {
        "recipe": recipe,
        "seed": seed,
        "calibration.false_alarms_per_hour": false_alarms_per_hour,
    }
    recipe, chosen = from_recipe(RECIPES, gather_changes(config, settings, options))
    with nullcontext() if out is None else staged_folder(out, MODEL_FOLDER, overwrite) as stage:
        prepared = prepare(_read_aloud(poses, fps, frame_size, format), chosen)
        reports: list[TrainingReport] = []
        with connected(placement):
            with _watched(prepared.plan, stage, reports) as report:
                weights = train_on_ray(prepared.plan, prepared.windows, placement, report)
            model = finish_model(prepared, weights, recipe, reports[-1], placement)
        if stage:
            write_model(model, stage)
    return model


def calibrate(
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
    overwrite: bool = False,
) -> Model:
    """Set a model's thresholds anew, on normal footage that it was not trained on."""
    placement = Placement(address, workers, gpu)
    options = {"seed": seed, "calibration.false_alarms_per_hour": false_alarms_per_hour}
    changed = with_changes(read_model(model), gather_changes(config, settings, options))
    # Unlike a new model, this one leaves training logs that are already in `out` alone.
    layout = replace(
        MODEL_FOLDER, others=tuple(name for name in MODEL_FOLDER.others if name != LOGS)
    )
    with nullcontext() if out is None else staged_folder(out, layout, overwrite) as stage:
        thresholds = _calibrate(
            changed.network, _read_aloud(poses, fps, frame_size, format), placement
        )
        calibrated = replace(changed, calibration=thresholds)
        if stage:
            write_model(calibrated, stage)
    return calibrated


@dataclass(frozen=True)
class Prepared:
    plan: TrainingPlan
    windows: Windows
    held_out: Footage
    """Kept out of training, for calibration."""


def prepare(footage: Footage, settings: PoseSettings) -> Prepared:
    for share in (settings.calibration.held_out, 0.5):
        held = calibration.last_share(footage, share, settings.seed)
        held_out = footage.where(held)
        if len(lay_out(held_out, settings.window).windows):
            windows = lay_out(footage.where(~held), settings.window).windows
            if len(windows):
                normaliser = fit_normaliser(windows, settings.window, footage.frame_size)
                return Prepared(TrainingPlan(settings, normaliser, len(windows)), windows, held_out)
    raise RaysadError(
        f"{footage.source} has too little to train and calibrate on. It needs at least a few "
        f"seconds of continuous tracks, at {footage.fps:g} frames a second (--fps)."
    )


def finish_model(
    prepared: Prepared, weights: Weights, recipe: str, last: TrainingReport, placement: Placement
) -> Model:
    """From trained weights to a model that is ready to score."""
    plan = prepared.plan
    network = TrainedNetwork(plan.settings, weights, plan.normaliser.scaler)
    if plan.settings.score.relative:
        affordable = plan.settings.calibration.max_network_calls // network.calls_per_window
        scorer = network.scorer(prepared.held_out.frame_size)
        network = replace(
            network, expectation=fit_expectation(scorer, prepared.windows, affordable)
        )
    record = TrainingRecord(
        recipe=recipe,
        windows=plan.windows,
        steps=plan.steps,
        workers=placement.workers or 1,
        seconds=last.seconds,
        loss=last.losses["total"],
    )
    # Only a cluster has anything to add to so short a job.
    where = placement if placement.cluster else Placement(gpu=placement.gpu)
    return Model(network, _calibrate(network, prepared.held_out, where), record)


def _read_aloud(
    poses: Input, fps: float | None, frame_size: tuple[int, int] | None, format: str | None
) -> Footage:
    footage = read_poses(poses, fps, frame_size, format)
    tell_of(footage)
    return footage


def _calibrate(
    network: TrainedNetwork, footage: Footage, placement: Placement
) -> calibration.Calibration:
    settings = network.settings
    timeline = timeline_to_score(footage, settings)
    share = (
        settings.calibration.max_network_calls / network.calls_per_window / len(timeline.windows)
    )
    if share < 1:
        log.warning(
            "calibration.max_network_calls allows %.2g%% of the normal footage.", 100 * share
        )
        # A budget too small for a single window gets the least that has one.
        while True:
            part = lay_out(
                footage.where(calibration.last_share(footage, share, settings.seed)),
                settings.window,
            )
            if len(part.windows):
                break
            share = min(1, 2 * share)
        timeline = part
    scores = raw_scores(network, timeline, placement, "Calibrating")
    thresholds = calibration.calibrate(timeline.footage, *scores, settings.events)
    if shortfall := thresholds.shortfall(settings.calibration.false_alarms_per_hour):
        log.warning(shortfall)
    return thresholds


@contextmanager
def _watched(
    plan: TrainingPlan, stage: Path | None, reports: list[TrainingReport]
) -> Iterator[Callable[[TrainingReport], None]]:
    """Collect reports, and pass them on to the progress bar and to TensorBoard."""
    from torch.utils.tensorboard import SummaryWriter

    log.info("Training for %s steps on %s windows.", f"{plan.steps:,}", f"{plan.windows:,}")
    if stage:
        log.info("To watch: tensorboard --logdir %s", stage / LOGS)
    with (
        SummaryWriter(stage / LOGS, flush_secs=10) if stage else nullcontext() as board,
        progress("Training", plan.steps) as advance,
    ):

        def report(latest: TrainingReport) -> None:
            advance(latest.step - (reports[-1].step if reports else 0))
            reports.append(latest)
            if board:
                board.add_scalar("learning_rate", latest.learning_rate, latest.step)
                for name, value in latest.losses.items():
                    board.add_scalar(f"loss/{name}", value, latest.step)

        yield report
