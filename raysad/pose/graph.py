"""Graph attention over the 34 joint coordinates, and its forecast (equations 1 to 6)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from raysad.pose.unet import CONDITION_SIZE
from raysad.skeleton import JOINTS

NODES = 2 * len(JOINTS)
FORECAST_HIDDEN = 128
ATTENTION_SLOPE = 0.2


def nearest_nodes(vectors: Tensor, count: int) -> Tensor:
    """Equations 1 and 2: for each node, the `count` others whose vectors point most alike."""
    # In float64, which mixed precision leaves alone, so that training and scoring see one graph.
    unit = functional.normalize(vectors.detach().double(), dim=1)
    return (unit @ unit.T).fill_diagonal_(-torch.inf).topk(count, dim=1).indices


class GraphAttention(nn.Module):
    """Turns each node's past values into its state, by attending to its neighbours."""

    def __init__(self, inputs: int, nodes: int = NODES, size: int = CONDITION_SIZE) -> None:
        super().__init__()
        self.vectors = nn.Parameter(torch.randn(nodes, size) / 2)  # v
        self.embed = nn.Linear(inputs, size, bias=False)  # W
        self.coefficients = nn.Parameter(torch.randn(2, 2, size) / size)  # s

    def forward(self, values: Tensor, neighbours: Tensor) -> Tensor:
        """values: (nodes, inputs, batch); neighbours: (nodes, δ). Gives (batch, nodes, size)."""
        itself = torch.arange(len(neighbours), device=neighbours.device)
        attended = torch.cat([itself[:, None], neighbours], dim=1)

        def gather(rows: Tensor) -> Tensor:
            return rows.index_select(0, attended.flatten()).unflatten(0, attended.shape)

        # Equation 3. s·(g_k ⊕ g_n) is a term for k plus a term for n, so no pair is ever built.
        on_vector, on_values = self.coefficients.unbind(1)
        terms = (self.vectors @ on_vector.T)[..., None] + (on_values @ self.embed.weight) @ values
        logits = functional.leaky_relu(terms[:, :1] + gather(terms[:, 1]), ATTENTION_SLOPE)
        # Equation 4, with W applied after the sum, where there are fewer numbers.
        mixed = (logits.softmax(dim=1)[:, :, None] * gather(values)).sum(dim=1)
        return self.embed(mixed.permute(2, 0, 1).contiguous()).relu()


class Forecaster(nn.Module):
    """Equation 5: each node's mean over the future frames."""

    def __init__(self) -> None:
        super().__init__()
        self.hidden = nn.Linear(CONDITION_SIZE, FORECAST_HIDDEN)
        self.output = nn.Linear(FORECAST_HIDDEN, 1)

    def forward(self, states: Tensor, vectors: Tensor) -> Tensor:
        hidden = self.hidden((states * vectors).flatten(0, 1)).relu_()
        return self.output(hidden).view(states.shape[:2])
