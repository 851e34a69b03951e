"""`raysad train` and `raysad calibrate`."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from raysad.api.convert import tell_of
from raysad.api.score import window_errors, with_changes
from raysad.footage import Footage
from raysad.io.files import File, PathLike
from raysad.io.inputs import Input, read_batches, read_poses, within_span
from raysad.io.models import LOGS, MODEL_FOLDER, read_model, write_model
from raysad.io.output import staged_folder
from raysad.io.runs import Run, ScoredSoFar, run_folder, tensorboard
from raysad.io.settings import from_recipe, gather_changes
from raysad.io.tables import BATCH_ROWS
from raysad.placement import Placement
from raysad.pose import calibration
from raysad.pose.evidence import window_scores
from raysad.pose.model import Model, TrainedNetwork, TrainingRecord
from raysad.pose.preparation import Prepared, prepare
from raysad.pose.settings import RECIPES, PoseSettings
from raysad.pose.training import Report, TrainingPlan, TrainingReport, TrainingState
from raysad.pose.windows import every_window, lay_out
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
    resume: bool = False,
    overwrite: bool = False,
) -> Model:
    """Learn how people normally move, and set the threshold on footage kept out of training."""
    placement = Placement(address, workers, gpu)
    options = {
        "recipe": recipe,
        "seed": seed,
        "calibration.false_alarms_per_hour": false_alarms_per_hour,
    }
    recipe, chosen = from_recipe(RECIPES, gather_changes(config, settings, options))
    with (
        run_folder(out, resume, overwrite) as run,
        staged_folder(out, MODEL_FOLDER, overwrite) as stage,
    ):
        return fit(
            training_batches(poses, fps, frame_size, format), recipe, chosen, placement, run, stage
        )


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
    with staged_folder(out, layout, overwrite) as stage:
        footage = read_poses(poses, fps, frame_size, format)
        tell_of(footage)
        thresholds = _calibrate(changed.network, footage, placement)
        calibrated = replace(changed, calibration=thresholds)
        if stage:
            write_model(calibrated, stage)
    return calibrated


def training_batches(
    poses: Input, fps: float | None, frame_size: tuple[int, int] | None, format: str | None
) -> Iterator[Footage]:
    """The first is read at once, so that a mistake in the input does not wait for Ray."""
    batches = read_batches(poses, ("poses",), fps, frame_size, format, BATCH_ROWS)
    waiting = [next(batches)]

    def told() -> Iterator[Footage]:
        while footage := waiting.pop() if waiting else next(batches, None):
            tell_of(within_span(footage))
            yield footage

    return told()


def fit(
    batches: Iterable[Footage],
    recipe: str,
    settings: PoseSettings,
    placement: Placement,
    run: Run,
    stage: Path | None,
) -> Model:
    from raysad.distributed.runtime import connected
    from raysad.distributed.train import train_on_ray
    from raysad.distributed.windows import store_piece

    with connected(placement, trains=True):
        prepared = prepare(batches, settings, store_piece)
        run.begin(settings.flat() | {"input": prepared.digest})
        with _watched(prepared.plan, run.folder / LOGS) as report:
            state = train_on_ray(prepared.plan, prepared.pieces, placement, run.folder, report)
        model = finish_model(prepared, state, recipe, placement)
    if stage:
        write_model(model, stage)
        (run.folder / LOGS).copy_to(stage / LOGS)
    return model


def finish_model(
    prepared: Prepared[Any], state: TrainingState, recipe: str, placement: Placement
) -> Model:
    """From trained weights to a model that is ready to score."""
    network = prepared.network(state.weights)
    record = TrainingRecord(
        recipe=recipe,
        windows=prepared.plan.windows,
        steps=state.reached.step,
        workers=placement.workers or 1,
        seconds=state.reached.seconds,
        loss=state.reached.loss,
    )
    # Only a cluster has anything to add to so short a job.
    where = placement if placement.cluster else Placement(gpu=placement.gpu)
    return Model(network, _calibrate(network, prepared.held_out, where), record)


def _calibrate(
    network: TrainedNetwork, footage: Footage, placement: Placement
) -> calibration.Calibration:
    settings = network.settings
    timeline = every_window(footage, settings.window)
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
    errors = window_errors(network, timeline, placement, ScoredSoFar(), "Calibrating")
    scores, _ = window_scores(timeline, errors, network.expectation)
    thresholds = calibration.calibrate(timeline, scores, settings)
    if shortfall := thresholds.offline.shortfall(settings.calibration.false_alarms_per_hour):
        log.warning(shortfall)
    return thresholds


@contextmanager
def _watched(plan: TrainingPlan, logs: File) -> Iterator[Report]:
    """Pass reports on to the progress bar and to TensorBoard."""
    log.info("Training for %s steps on %s windows.", f"{plan.steps:,}", f"{plan.windows:,}")
    with tensorboard(logs) as board, progress("Training", plan.steps) as advance:
        shown = 0

        def report(latest: TrainingReport) -> None:
            nonlocal shown
            advance(latest.step - shown)
            shown = latest.step
            board.add_scalar("learning_rate", latest.learning_rate, latest.step)
            for name, value in latest.losses.items():
                board.add_scalar(f"loss/{name}", value, latest.step)

        yield report
