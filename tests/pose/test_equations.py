"""The paper's equations, on cases small enough to work out on paper."""

import math

import numpy as np
import pytest
import torch

from raysad.pose.conditioning import GraphConditioning
from raysad.pose.diffusion import FUTURE_SHAPE, Ddpm, Denoising
from raysad.pose.graph import GraphAttention, nearest_nodes
from raysad.pose.jigsaw import densest_first, find_regions, puzzle_classes, rearrange
from raysad.pose.network import total_loss
from raysad.pose.scorer import aggregate
from raysad.pose.settings import NetworkSettings, TrainSettings
from raysad.pose.unet import Layer

# Two triangles, 0-1-2 and 3-4-5, joined by the edge from 2 to 3.
TRIANGLES = np.array([[1, 2], [0, 2], [0, 3], [4, 5], [3, 5], [3, 4]])


def test_graph_links_each_node_to_the_most_alike_in_direction_and_never_to_itself():
    vectors = torch.tensor([[1.0, 0], [100, 10], [0, 1], [-1, 0.5]])
    assert nearest_nodes(vectors, 2).tolist() == [[1, 2], [0, 2], [3, 1], [2, 1]]


def test_attention_is_a_softmax_over_a_node_and_its_neighbours():
    layer = GraphAttention(inputs=1, nodes=3, size=1)
    with torch.no_grad():
        layer.vectors[:] = torch.tensor([[1.0], [0], [-9]])
        layer.embed.weight[:] = 2
        layer.coefficients[:] = torch.tensor([[[1.0], [0]], [[1], [0.5]]])
    states = layer(torch.tensor([1.0, 3, 2]).view(3, 1, 1), torch.tensor([[1], [2], [0]]))
    # g = (v, 2x), so the logit from k to n is LeakyReLU(v_k + v_n + x_n).
    logits = [(3, 4), (3, 0.2 * -7), (0.2 * -16, 0.2 * -7)]
    values = [(2, 6), (6, 4), (4, 2)]
    expected = [np.average(v, weights=np.exp(pair)) for pair, v in zip(logits, values, strict=True)]
    assert states.flatten().tolist() == pytest.approx(expected, rel=1e-5)


def test_forecast_aims_at_the_mean_of_the_future_and_the_puzzle_loss_is_cross_entropy():
    graph = GraphConditioning(NetworkSettings(), channels=2)
    with torch.no_grad():
        for layer in (graph.forecaster.output, graph.puzzle_head):
            layer.weight.zero_(), layer.bias.zero_()
        graph.puzzle_head.bias[3] = math.log(4)
    future = torch.tensor([1.0, 2, 6]).view(1, 3, 1, 1).expand(1, *FUTURE_SHAPE)
    past, weight = torch.randn(1, *FUTURE_SHAPE), torch.ones(1, 6, 17, 1)
    _, losses = graph.with_losses(past, future, weight, (graph.neighbours(), 3))
    assert losses["forecast"].item() == pytest.approx(3**2)
    assert losses["puzzle"].item() == pytest.approx(-math.log(4 / (4 + 6)))


def test_girvan_newman_cuts_the_bridge():
    assert find_regions(TRIANGLES, 2) == [[0, 1, 2], [3, 4, 5]]


def test_a_graph_in_too_many_parts_has_its_smallest_merged():
    pairs_and_triple = np.array([[1], [0], [3], [2], [5], [6], [4]])
    assert find_regions(pairs_and_triple, 2) == [[0, 1, 2, 3], [4, 5, 6]]


def test_regions_swap_densest_node_first():
    stars = np.array([[2], [2], [0], [4], [3], [3]])  # centred on 2 and on 3
    regions = [[0, 1, 2], [3, 4, 5]]
    assert [densest_first(region, stars) for region in regions] == [[2, 0, 1], [3, 4, 5]]
    # 2 swaps with 3, 0 with 4, and 1 with 5; edges follow their nodes.
    swapped = rearrange(np.array([[2], [2], [5], [4], [3], [3]]), regions, "inter", 1, None)
    assert swapped.tolist() == [[2], [2], [0], [1], [3], [3]]
    assert rearrange(stars, regions, "inter", 0, None).tolist() == stars.tolist()


def test_an_intra_puzzle_moves_one_region_only():
    apart = np.array([[1], [2], [1], [4], [5], [4]])
    moved = rearrange(apart, [[0, 1, 2], [3, 4, 5]], "intra", 2, np.random.default_rng(0))
    assert moved[:3].tolist() == apart[:3].tolist()
    assert moved[3:].tolist() != apart[3:].tolist()
    assert {*moved[3:].ravel()} <= {3, 4, 5}
    assert (puzzle_classes("inter", 4), puzzle_classes("intra", 4)) == (7, 5)


@pytest.mark.parametrize(("before", "after"), [(2, 4), (4, 4), (4, 2)])
def test_a_layer_and_its_gradients_equal_mixing_frames_then_joints_then_channels(before, after):
    layer = Layer(5, before, after, batch_norm=False)
    x = torch.randn(15, 40, before, requires_grad=True)
    with torch.no_grad():
        layer.bias.normal_()
    plain = torch.einsum("jgf,fjbc->gjbc", layer.over_frames, x.view(3, 5, 40, before))
    plain = layer.channels(torch.einsum("fkj,fjbc->fkbc", layer.over_joints, plain)).flatten(0, 1)
    plain = torch.prelu(
        plain + (layer.shortcut(x) if layer.shortcut else x) + layer.bias, layer.slope
    )
    outputs = layer(x), plain
    torch.testing.assert_close(*outputs)
    ours, theirs = (
        torch.autograd.grad(y.square().mean(), [x, *layer.parameters()]) for y in outputs
    )
    torch.testing.assert_close(ours, theirs)


def test_cosine_schedule():
    def kept(step):
        return math.cos((step / 10 + 0.008) / 1.008 * math.pi / 2) ** 2

    assert Ddpm().alpha_bar[:9].tolist() == pytest.approx([kept(t + 1) / kept(0) for t in range(9)])
    assert Ddpm().beta[9].item() == pytest.approx(0.999)


def test_noising_and_its_smooth_l1_loss():
    ddpm, seen = Ddpm(), []
    future, noise = torch.full((1, 1, 1, 2), 2.0), torch.tensor([0.5, 3]).view(1, 1, 1, 2)
    losses = ddpm.losses(lambda x, _: seen.append(x) or 0 * x, future, torch.tensor([0.4]), noise)
    kept = ddpm.alpha_bar[4].item()
    torch.testing.assert_close(seen[0], math.sqrt(kept) * future + math.sqrt(1 - kept) * noise)
    assert losses.flatten().tolist() == [0.5 * 0.5**2, 3 - 0.5]


def test_sampling_takes_nine_steps_and_the_last_adds_no_noise():
    ddpm, noise = Ddpm(), torch.arange(1.0, 10).view(9, 1)
    expected = 1.0
    for step, added in zip(range(9, 0, -1), [*range(2, 10), 0], strict=True):
        beta, kept = ddpm.beta[step].item(), ddpm.alpha_bar[step].item()
        expected = (expected - beta / math.sqrt(1 - kept) * 0.5) / math.sqrt(1 - beta)
        expected += math.sqrt(beta) * added
    assert ddpm.sample(lambda x, _: torch.full_like(x, 0.5), noise).item() == pytest.approx(
        expected, rel=1e-5
    )


def test_denoising_scales_its_input_and_weighs_its_error():
    one = torch.ones(1, 1, 1, 1)
    loss = Denoising().losses(lambda x, _: x, 2 * one, torch.tensor([0.75]), one)  # σ = 0.8
    assert loss.item() == pytest.approx((2.8 / math.sqrt(1.64) - 2) ** 2 / 0.66, rel=1e-4)


def test_equation_10():
    losses = {"diffusion": 5.0, "forecast": 3.0, "puzzle": 7.0}
    assert total_loss(losses, TrainSettings(forecast_weight=0.1, puzzle_weight=2)) == 5 + 0.1 * (
        3 + 14
    )


@pytest.mark.parametrize(
    ("how", "expected"),
    [("min", [1, 30]), ("max", [9, 20]), ("median", [3, 25]), ("mean", [4, 25])],
)
def test_samples_aggregate_and_keep_their_own_regions(how, expected):
    errors = torch.tensor([[[2.0, 10], [9, 20], [1, 30], [4, 40]]])
    assert aggregate(errors, how).tolist() == [expected]
