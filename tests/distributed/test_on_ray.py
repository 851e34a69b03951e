import importlib
import json
import os
import subprocess
import sys
import threading

import numpy as np
import pytest
import ray
import ray.train.torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import raysad
from raysad import synthetic
from raysad.io.inputs import read_poses
from raysad.io.video import write_video
from raysad.pose.preparation import prepare
from raysad.pose.settings import RECIPES
from raysad.pose.training import Trainer
from tests.helpers import listening_addresses, moving_squares

pytestmark = pytest.mark.usefixtures("local_ray")


def test_two_workers_gradients_equal_one_workers(normal):
    prepared = prepare([read_poses(normal)], RECIPES["default"].changed({"train.batch_size": 33}))
    plan, batch = prepared.plan, prepared.sample[:33]

    def gradients():
        trainer = Trainer(plan)
        trainer.backward(batch[trainer.share], step=5)
        return trainer.ranks, trainer.vector.grad.numpy()

    scaling = ray.train.ScalingConfig(num_workers=2)
    ranks, together = (
        ray.train.torch.TorchTrainer(gradients, scaling_config=scaling).fit().return_value
    )
    assert ranks == 2
    np.testing.assert_allclose(together, gradients()[1], rtol=1e-4, atol=1e-6)


def test_two_workers_train_log_and_listen_on_loopback_only(normal, tmp_path):
    addresses, done = set(), threading.Event()

    def watch():
        while not done.wait(0.5):
            addresses.update(listening_addresses())

    threading.Thread(target=watch, daemon=True).start()
    model = raysad.train(
        normal, tmp_path / "model", workers=2, settings={"train.steps": 100, "train.batch_size": 64}
    )
    done.set()
    losses = EventAccumulator(str(tmp_path / "model/tensorboard")).Reload().Scalars("loss/total")
    assert [loss.step for loss in losses] == [20, 40, 60, 80, 100]
    assert losses[-1].value < losses[0].value / 3
    assert model.training.workers == 2
    assert addresses and all(address.is_loopback for address in addresses)


@pytest.mark.parametrize("which", ["model", "paper_model"])
def test_ray_data_scores_as_the_process_does(which, request, odd):
    model, poses = request.getfixturevalue(which), odd.poses[-700:]
    here, there = (raysad.score(model, poses, workers=workers) for workers in (1, 2))
    np.testing.assert_allclose(there.people["raw_score"], here.people["raw_score"], rtol=1e-4)
    assert there.events.drop_columns("score").equals(here.events.drop_columns("score"))


def test_asking_for_more_than_exists_fails_at_once(normal):
    with pytest.raises(raysad.RaysadError, match="needs 200 CPUs"):
        raysad.train(normal, workers=200)
    with pytest.raises(raysad.RaysadError, match="one GPU for each of 99"):
        raysad.train(normal, workers=99, gpu=True)


def test_the_embedded_ray_refuses_a_wrong_token():
    address = ray.get_runtime_context().gcs_address
    environment = os.environ | {"RAY_AUTH_TOKEN": "wrong", "RAY_AUTH_MODE": "token"}
    code = f"from ray._raylet import GcsClient; GcsClient('{address}').internal_kv_keys(b'')"
    tried = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True, timeout=90
    )
    assert tried.returncode and "token" in tried.stderr.lower()


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_one_large_crowd_on_ray_data_equals_the_process(recipe):
    scene = synthetic.crowd("plaza", 4200)  # three jobs' worth
    here, there = (raysad.crowd(scene, recipe=recipe, workers=workers) for workers in (1, 2))
    assert there.tracks.equals(here.tracks)


def test_videos_are_tracked_on_ray_data_as_in_the_process(tmp_path):
    for name in "ab":
        write_video(moving_squares(60, odd=name == "a"), tmp_path / f"{name}.mp4", 25)
    here, there = (raysad.crowd(tmp_path, workers=workers) for workers in (1, 2))
    assert there.points.equals(here.points) and there.tracks.equals(here.tracks)


def interrupted(monkeypatch, module, name):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(importlib.import_module(module), name, interrupt)
    return pytest.raises(KeyboardInterrupt)


def test_an_interrupted_run_resumes_only_as_it_was(normal, tmp_path, monkeypatch):
    out, settings = tmp_path / "model", {"train.steps": 140, "train.batch_size": 16}
    with monkeypatch.context() as patch, interrupted(patch, "raysad.api.train", "finish_model"):
        raysad.train(normal, out, settings=settings)
    for poses, options, message in [
        (normal, {}, "--resume"),
        (normal, {"resume": True, "seed": 3}, "seed=0, not 3"),
        (normal[200:], {"resume": True}, "other input"),
    ]:
        with pytest.raises(raysad.RaysadError, match=message):
            raysad.train(poses, out, settings=settings, **options)
    raysad.train(normal, out, settings=settings, resume=True)
    second = sorted((out / "tensorboard").iterdir())[-1]
    assert [each.step for each in EventAccumulator(str(second)).Reload().Scalars("loss/total")] == [
        120,
        140,
    ]
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_a_resumed_study_keeps_its_finished_trials(normal, odd, tmp_path, monkeypatch):
    np.save(tmp_path / "odd.npy", odd.labels)
    options = {
        "settings": {"train.steps": 16, "train.batch_size": 16},
        "validation": odd.poses,
        "labels": tmp_path / "odd.npy",
    }
    record, found = tmp_path / "study.partial/trials.json", []
    for trials in (1, 2):
        with monkeypatch.context() as patch, interrupted(patch, "raysad.api.tune", "fit"):
            raysad.tune(normal, tmp_path / "study", trials=trials, resume=True, **options)
        found.append(json.loads(record.read_text()))
    assert len(found[1]) == 2 and found[1][:1] == found[0]
    assert found[1][1]["changes"] != found[1][0]["changes"]
    last = found[0][0]["history"][-1]
    assert last["objective"] != last["planted_auroc"]


def test_a_trial_trains_on_several_workers(normal, tmp_path, monkeypatch):
    settings = {"train.steps": 16, "train.batch_size": 16, "tune.grid": [{"network.regions": 3}]}
    with interrupted(monkeypatch, "raysad.api.tune", "fit"):
        raysad.tune(normal, tmp_path / "study", workers=2, settings=settings)
    (trial,) = json.loads((tmp_path / "study.partial/trials.json").read_text())
    assert trial["history"][0]["steps"] == 8 and trial["history"][0]["objective"] > 0
