"""GiCiSAD as one module: conditioning, U-Net and the training loss."""

from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor, nn

from raysad.pose.conditioning import EncoderConditioning, GraphConditioning, Puzzle, weighted_mean
from raysad.pose.diffusion import DIFFUSIONS, Predict
from raysad.pose.normalise import with_gaps_filled
from raysad.pose.settings import PoseSettings, TrainSettings
from raysad.pose.unet import UNet
from raysad.pose.windows import PAST

Weights = dict[str, np.ndarray]


class Network(nn.Module):
    def __init__(self, settings: PoseSettings) -> None:
        super().__init__()
        self.settings = settings
        network, channels = settings.network, 2 + settings.window.mask_missing
        kind = GraphConditioning if network.conditioning == "graph" else EncoderConditioning
        with torch.random.fork_rng(devices=[]):  # seeded, and the caller's generator is left alone
            torch.default_generator.manual_seed(settings.seed)
            self.conditioning = kind(network, channels)
            self.unet = UNet(channels, network.batch_norm, adds_input=network.diffusion == "ddpm")
        self.diffusion = DIFFUSIONS[network.diffusion]

    def masked(self, poses: Tensor, weight: Tensor) -> Tensor:
        """Poses as the network takes them: where it knows of missing joints, with their mask."""
        if not self.settings.window.mask_missing:
            return poses
        seen = weight.sign()
        return torch.cat([with_gaps_filled(poses, seen), seen], dim=-1)

    def predictor(
        self, unet: Callable[[Tensor, Tensor], Tensor], condition: Tensor, weight: Tensor
    ) -> Predict:
        return lambda noisy, level: unet(self.masked(noisy, weight), condition + level)

    def forward(
        self, poses: Tensor, weight: Tensor, draw: Tensor, noise: Tensor, puzzle: Puzzle | None
    ) -> dict[str, Tensor]:
        """The losses of normalised windows, (batch, frames, joints, 2), as means over windows."""
        past, future = self.masked(poses[:, :PAST], weight[:, :PAST]), poses[:, PAST:]
        condition, losses = self.conditioning.with_losses(past, future, weight, puzzle)
        predict = self.predictor(self.unet, condition, weight[:, PAST:])
        errors = self.diffusion.losses(predict, future, draw, noise)
        losses["diffusion"] = weighted_mean(errors, weight[:, PAST:]).mean()
        return {"total": total_loss(losses, self.settings.train), **losses}

    def weights(self) -> Weights:
        return {name: value.cpu().numpy().copy() for name, value in self.state_dict().items()}

    def load_weights(self, weights: Mapping[str, np.ndarray]) -> None:
        self.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})


def total_loss(losses: Mapping[str, Tensor], settings: TrainSettings) -> Tensor:
    """Equation 10, or 19 with an autoencoder."""
    graph = losses.get("forecast", 0) + settings.puzzle_weight * losses.get("puzzle", 0)
    rebuilt = settings.reconstruction_weight * losses.get("reconstruction", 0)
    return losses["diffusion"] + settings.forecast_weight * graph + rebuilt
