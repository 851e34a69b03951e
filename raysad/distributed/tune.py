"""A study on Ray Tune: Optuna proposes, and ASHA stops poor trials."""

import logging
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import optuna
import torch
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search.optuna import OptunaSearch

from raysad.distributed.runtime import Cluster
from raysad.distributed.train import train_on_ray
from raysad.distributed.windows import store_piece
from raysad.errors import RaysadError
from raysad.footage import Footage
from raysad.io.files import File
from raysad.placement import Placement
from raysad.pose.preparation import Prepared, prepare
from raysad.pose.search import Range, Search
from raysad.pose.settings import PoseSettings
from raysad.pose.training import Trainer, TrainingState
from raysad.pose.windows import Windows

RUNGS = 4
Trial = dict[str, Any]
"""Its `changes`, and its `history`: what `measure` gave at each rung that it reached."""


@dataclass(frozen=True)
class Bench:
    """What every trial shares."""

    footage: Footage
    prepared: Prepared[Windows]
    search: Search
    measure: Callable[[Prepared[Windows], TrainingState], dict[str, float]]
    placement: Placement
    storage: File


def run_trials(
    bench: Bench,
    count: int,
    done: list[Trial],
    cluster: Cluster,
    finished: Callable[[Trial], None],
) -> None:
    """Run trials until there are `count`, with those `done` before."""
    placement, search, settings = bench.placement, bench.search, bench.prepared.plan.settings
    workers = placement.workers or 1
    options: dict[str, Any] = {"metric": "objective", "mode": "max"}
    if search.grid:
        left = [
            changes
            for changes in search.grid
            if changes not in [trial["changes"] for trial in done]
        ]
        space = {"grid": tune.grid_search(left)}
    else:
        left, space = [{}] * (count - len(done)), {}
        options |= {
            "num_samples": len(left),
            "search_alg": _searcher(search, settings, done),
            "scheduler": ASHAScheduler(max_t=RUNGS, grace_period=1, reduction_factor=2),
        }
    if not left:
        return

    class Collect(tune.Callback):
        def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **_: Any) -> None:
            history = list(trial.last_result["history"])
            finished({"changes": trial.config.get("grid", trial.config), "history": history})

    # With several workers, the trial only waits for Ray Train, which takes the resources.
    resources = {"CPU": 1, "GPU": int(placement.gpu)} if workers == 1 else {"memory": 1}
    room = max(1, (cluster.gpus if placement.gpu else cluster.cpus) // workers)
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    with tempfile.TemporaryDirectory(prefix="raysad-") as scratch:
        results = tune.Tuner(
            tune.with_resources(
                tune.with_parameters(_trial, bench=bench), tune.PlacementGroupFactory([resources])
            ),
            param_space=space,
            tune_config=tune.TuneConfig(
                max_concurrent_trials=room, reuse_actors=workers == 1, **options
            ),
            run_config=tune.RunConfig(
                storage_path=scratch,
                verbose=0,
                callbacks=[Collect()],
                failure_config=tune.FailureConfig(max_failures=2),
            ),
        ).fit()
    if results.errors:
        raise results.errors[0]


def _searcher(search: Search, settings: PoseSettings, done: list[Trial]) -> OptunaSearch:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    defaults = {name: settings.flat()[name] for name in search.space}
    space = {name: _distribution(each, defaults[name]) for name, each in search.space.items()}
    sampler = optuna.samplers.TPESampler(n_startup_trials=6, seed=settings.seed + len(done))
    first = [] if defaults in [trial["changes"] for trial in done] else [defaults]
    searcher = OptunaSearch(space, "objective", "max", points_to_evaluate=first, sampler=sampler)
    for trial in done:
        searcher.add_evaluated_point(trial["changes"], trial["history"][-1]["objective"])
    return searcher


def _distribution(each: Range | list[Any], default: Any) -> optuna.distributions.BaseDistribution:
    """Wide enough for the first trial, which is the settings as they stand."""
    if not isinstance(each, Range):
        return optuna.distributions.CategoricalDistribution(list(dict.fromkeys([*each, default])))
    ends = [each.low, each.high] if default is None else [each.low, each.high, default]
    log = each.log and min(ends) > 0
    if isinstance(default, int):
        return optuna.distributions.IntDistribution(int(min(ends)), int(max(ends)), log)
    return optuna.distributions.FloatDistribution(min(ends), max(ends), log)


def _trial(config: Mapping[str, Any], bench: Bench) -> None:
    torch.set_num_threads(1)
    prepared, base = bench.prepared, bench.prepared.plan.settings
    settings = base.changed(config.get("grid", config))
    if (settings.window, settings.calibration) != (base.window, base.calibration):
        prepared = prepare([bench.footage], settings.changed({"seed": base.seed}))
    steps = max(
        RUNGS, round(replace(prepared.plan, settings=settings).steps * bench.search.trial_share)
    )
    plan = replace(prepared.plan, settings=settings.changed({"train.steps": steps}))
    prepared = replace(prepared, plan=plan)

    advance = _stepper(prepared, bench)
    history, began = list[dict[str, float]](), time.monotonic()
    for rung in [RUNGS] if bench.search.grid else range(1, RUNGS + 1):
        until = steps * rung // RUNGS
        try:
            measures = bench.measure(prepared, advance(until))
        except RaysadError:  # diverged: a result, and the worst there is
            measures = {"objective": 0.0}
        history.append(measures | {"steps": until, "seconds": time.monotonic() - began})
        tune.report(history[-1] | {"history": history.copy(), "done": not measures["objective"]})


def _stepper(prepared: Prepared[Windows], bench: Bench) -> Callable[[int], TrainingState]:
    """A function that trains on, up to a step."""
    if (bench.placement.workers or 1) == 1:
        trainer = Trainer(prepared.plan, "cuda" if bench.placement.gpu else "cpu")
        windows = Windows.join(prepared.pieces)

        def here(until: int) -> TrainingState:
            trainer.fit([windows], until=until)
            return trainer.state()

        return here
    pieces, state = [store_piece(piece) for piece in prepared.pieces], None

    # One run of Ray Train a rung: a trial stopped in the middle of one would leak its workers.
    def on_workers(until: int) -> TrainingState:
        nonlocal state
        state = train_on_ray(
            prepared.plan, pieces, bench.placement, bench.storage, start=state, until=until
        )
        return state

    return on_workers
