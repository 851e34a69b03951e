"""The noise arithmetic of the two recipes. It holds no weights: the network only predicts."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from raysad.pose.settings import ScoreSettings
from raysad.pose.unet import CONDITION_SIZE
from raysad.pose.windows import FUTURE
from raysad.skeleton import JOINTS

FUTURE_SHAPE = (FUTURE, len(JOINTS), 2)
Predict = Callable[[Tensor, Tensor], Tensor]
"""From noisy futures, (batch, frames, joints, 2), and their noise levels' encoding."""


def encode_level(level: Tensor) -> Tensor:
    """The sinusoidal encoding of a step or noise level: (n,) -> (n, 16)."""
    rates = 10_000 ** -(torch.arange(0, CONDITION_SIZE, 2, device=level.device) / CONDITION_SIZE)
    angles = level[:, None] * rates
    return torch.cat([angles.sin(), angles.cos()], dim=1)


def _per_window(values: Tensor) -> Tensor:
    return values.view(-1, 1, 1, 1)


class Ddpm:
    """The paper's diffusion: predict the noise, and score by how near sampled futures come."""

    STEPS = 10

    def __init__(self) -> None:
        times = torch.arange(self.STEPS + 1, dtype=torch.float64) / self.STEPS
        kept = torch.cos((times + 0.008) / 1.008 * math.pi / 2).square()
        beta = (1 - kept[1:] / kept[:-1]).clamp(max=0.999)
        self.beta, self.alpha_bar = beta.float(), (1 - beta).cumprod(0).float()

    def losses(self, predict: Predict, future: Tensor, draw: Tensor, noise: Tensor) -> Tensor:
        """Equations 8 and 9, element by element. `draw` is uniform in [0, 1), one a window."""
        step = 1 + (draw * (self.STEPS - 1)).long()
        alpha_bar = _per_window(self.alpha_bar.to(step.device)[step])
        noisy = alpha_bar.sqrt() * future + (1 - alpha_bar).sqrt() * noise  # equation 14
        predicted = predict(noisy, encode_level(step))
        return functional.smooth_l1_loss(predicted, noise, reduction="none")

    def sample(self, predict: Predict, noise: Tensor) -> Tensor:
        """Equation 11. `noise[0]` is the start, and the rest follows all steps but the last."""
        future = noise[0]
        levels = encode_level(torch.arange(self.STEPS, device=noise.device))
        betas, alpha_bars = self.beta.tolist(), self.alpha_bar.tolist()
        for step in range(self.STEPS - 1, 0, -1):
            beta = betas[step]
            predicted = predict(future, levels[step : step + 1])
            future = future.sub(predicted, alpha=beta / math.sqrt(1 - alpha_bars[step]))
            future /= math.sqrt(1 - beta)
            if step > 1:
                future.add_(noise[self.STEPS - step], alpha=math.sqrt(beta))
        return future

    def draw_noise(self, samples: int, seed: int) -> Tensor:
        """All that `sample` needs. Every window gets the same, so batching changes nothing."""
        generator = torch.Generator().manual_seed(seed)
        return torch.randn(self.STEPS - 1, samples, *FUTURE_SHAPE, generator=generator)

    def calls(self, settings: ScoreSettings) -> int:
        """Network calls for one window in one view."""
        return settings.samples * (self.STEPS - 1)


class Denoising:
    """Predict the clean future, and score by how much the network corrects the observed one."""

    LOWEST, HIGHEST = 0.1, 1.6
    # Keeps the faintest noise from taking over the loss.
    WEIGHT_FLOOR = 0.02

    def denoise(self, predict: Predict, noisy: Tensor, sigma: Tensor) -> Tensor:
        level = encode_level(2 * (sigma / self.LOWEST).log())
        return predict(noisy * _per_window((1 + sigma.square()).rsqrt()), level)

    def losses(self, predict: Predict, future: Tensor, draw: Tensor, noise: Tensor) -> Tensor:
        sigma = self.LOWEST * (self.HIGHEST / self.LOWEST) ** draw
        clean = self.denoise(predict, future + _per_window(sigma) * noise, sigma)
        return (clean - future).square() / _per_window(sigma.square() + self.WEIGHT_FLOOR)

    def calls(self, settings: ScoreSettings) -> int:
        return 1


DIFFUSIONS: dict[str, Ddpm | Denoising] = {"ddpm": Ddpm(), "denoising": Denoising()}
