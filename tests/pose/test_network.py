from dataclasses import replace

import numpy as np
import pytest
import torch

from raysad.errors import RaysadError
from raysad.io.inputs import read_poses
from raysad.io.runs import read_state, write_state
from raysad.pose.kernels import HAS_BFLOAT16
from raysad.pose.network import Network
from raysad.pose.normalise import fit_normaliser
from raysad.pose.settings import RECIPES
from raysad.pose.training import Trainer, TrainingPlan
from raysad.pose.windows import lay_out
from tests.helpers import pose_table, walker


def windows_of(settings):
    return lay_out(read_poses(pose_table(walker(60))), settings.window).windows


def in_float32(trained):
    return replace(trained.network, settings=trained.settings.changed({"score.bfloat16": False}))


def trainer(recipe, changes):
    settings = RECIPES[recipe].changed({"train.steps": 3, "train.batch_size": 16} | changes)
    windows = windows_of(settings)
    plan = TrainingPlan(
        settings, fit_normaliser(windows.cut(slice(None)), settings.window, None), len(windows)
    )
    return Trainer(plan), windows


@pytest.mark.parametrize("recipe", RECIPES)
def test_parameter_budget(recipe):
    assert 80_000 < sum(p.numel() for p in Network(RECIPES[recipe]).parameters()) <= 85_000


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize(
    ("changes", "side_losses"),
    [
        ({}, {"forecast", "puzzle"}),
        ({"network.puzzle": "intra"}, {"forecast", "puzzle"}),
        ({"network.puzzle": "none"}, {"forecast"}),
        ({"network.forecast": False}, {"puzzle"}),
        ({"network.conditioning": "encoder"}, set()),
        ({"network.conditioning": "autoencoder"}, {"reconstruction"}),
    ],
)
def test_every_alternative_trains_every_weight(recipe, changes, side_losses):
    training, windows = trainer(recipe, changes)
    losses = training.backward(windows.cut(slice(16)), 0)
    assert losses.keys() == {"total", "diffusion"} | side_losses
    parts = training.vector.grad.split([each.numel() for each in training.network.parameters()])
    assert all(part.isfinite().all() and part.any() for part in parts)


def test_the_seed_decides_the_weights():
    def weights(seed):
        training, windows = trainer("default", {"seed": seed})
        return training.fit([windows]).weights()["unet.shifts.weight"]

    assert np.array_equal(weights(1), weights(1))
    assert not np.array_equal(weights(1), weights(2))


def test_threads_change_training_by_rounding_only():
    def trained(threads):
        training, windows = trainer("default", {"train.batch_size": 301, "train.steps": 1})
        before = torch.get_num_threads()
        torch.set_num_threads(threads)
        training.fit([windows])
        assert torch.get_num_threads() == threads
        torch.set_num_threads(before)
        return training.vector.grad, training.loss

    torch.testing.assert_close(trained(3), trained(1), rtol=1e-4, atol=1e-6)


def test_divergence_is_an_error_not_a_model():
    training, windows = trainer("default", {"train.learning_rate": 1e12, "network.puzzle": "none"})
    with pytest.raises(RaysadError, match="diverged"):
        training.fit([windows])


@pytest.mark.parametrize("which", ["model", "paper_model"])
def test_the_fast_scorer_equals_the_trained_network(which, request):
    trained = request.getfixturevalue(which)
    scorer, windows = in_float32(trained).scorer(), windows_of(trained.settings)
    fast = scorer(windows)
    scorer.unet = scorer.network.unet
    np.testing.assert_allclose(fast, scorer(windows), rtol=1e-4, atol=1e-6)


def test_bfloat16_is_close_and_only_for_sampling(model, paper_model):
    def both(trained):
        windows = windows_of(trained.settings)
        return (each.scorer()(windows)[..., 0] for each in (trained.network, in_float32(trained)))

    np.testing.assert_array_equal(*both(model))
    coarse, exact = both(paper_model)
    np.testing.assert_allclose(coarse, exact, rtol=0.05)
    assert np.array_equal(coarse, exact) != HAS_BFLOAT16


@pytest.mark.parametrize("which", ["model", "paper_model"])
def test_a_window_scores_the_same_in_any_batch(which, request):
    trained = request.getfixturevalue(which)
    scorer, windows = trained.network.scorer(), windows_of(trained.settings)
    threads = torch.get_num_threads()
    apart = np.concatenate([scorer(piece) for piece in windows.pieces(7)])
    np.testing.assert_allclose(apart, scorer(windows), rtol=1e-4, atol=1e-6)
    assert torch.get_num_threads() == threads


@pytest.mark.parametrize("recipe", RECIPES)
def test_training_goes_on_from_its_state_as_if_never_stopped(recipe, tmp_path):
    (whole, windows), (first, _), (second, _) = (
        trainer(recipe, {"train.steps": 12}) for _ in range(3)
    )
    first.fit([windows], until=5)
    write_state(first.state(), tmp_path)
    second.restore(read_state(tmp_path))
    np.testing.assert_equal(second.fit([windows]).weights(), whole.fit([windows]).weights())
