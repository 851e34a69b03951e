"""How far each window is from what the network expects, and in which part of the body."""

import math
from collections.abc import Callable
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from raysad.pose.diffusion import Ddpm, Denoising
from raysad.pose.folded import FoldedUNet
from raysad.pose.kernels import HAS_BFLOAT16, keep_freed_memory, separate_threads
from raysad.pose.network import Network
from raysad.pose.normalise import Normaliser
from raysad.pose.windows import PAST, Windows
from raysad.skeleton import BODY_REGIONS, JOINTS

# Futures a U-Net call. On a CPU, few enough for the activations to stay in cache.
CPU_CALL, GPU_CALL, SIZE_STEP = 156, 16_380, 12
# Windows that are cut, normalised and conditioned together, in U-Net calls.
CALLS_PER_BLOCK = 10
MEMBERS = torch.tensor(
    [[1.0, *(joint in joints for joints in BODY_REGIONS.values())] for joint in JOINTS]
)
"""Which joints each column of errors covers: the whole body, then each region."""
COLUMNS = MEMBERS.shape[1] + 1
"""One more follows: how large the body appears, over what is typical."""
RIGID = (BODY_REGIONS["head"], BODY_REGIONS["torso"])
SHARES = torch.tensor([next((1 / len(part) for part in RIGID if j in part), 1) for j in JOINTS])
"""In `denoising`, joints that move as one count as one."""


class WindowScorer:
    """A window's errors depend on that window alone, never on what it is batched with."""

    def __init__(
        self,
        network: Network,
        normaliser: Normaliser,
        expected: Callable[..., tuple[np.ndarray, np.ndarray]] | None = None,
        device: str = "cpu",
    ) -> None:
        self.network, self.normaliser, self.device = network.to(device).eval(), normaliser, device
        self.settings, self.expected = network.settings.score, expected
        self._call = CPU_CALL if device == "cpu" else GPU_CALL
        samples = isinstance(network.diffusion, Ddpm)
        self._members = (MEMBERS if samples else MEMBERS * SHARES[:, None]).to(device)
        coarse = samples and self.settings.bfloat16 and HAS_BFLOAT16 and device == "cpu"
        unet = FoldedUNet(network.unet, torch.bfloat16 if coarse else torch.float32)
        self.unet: Callable[[Tensor, Tensor], Tensor] = unet
        # In float32 a condition's last bit depends on the batch, and bfloat16 would magnify that.
        self._condition_type = torch.float64 if coarse else torch.float32
        self._conditioning = (
            deepcopy(network.conditioning).double() if coarse else network.conditioning
        )
        if isinstance(network.diffusion, Ddpm):
            noise = network.diffusion.draw_noise(self.settings.samples, network.settings.seed)
            self._noise = noise.to(device)
            self._call = max(1, self._call // self.settings.samples)
        self.block = self._call * CALLS_PER_BLOCK
        keep_freed_memory()

    def __call__(
        self, windows: Windows, finished: Callable[[np.ndarray], None] = lambda _: None
    ) -> np.ndarray:
        """(windows, views, `COLUMNS`). `finished` hears of each block of them, in order."""
        threads = torch.get_num_threads()
        calls = math.ceil(len(windows) / threads / self._call)
        size = min(self.block, self._call * max(1, calls))
        errors = np.empty((len(windows), self.settings.views, COLUMNS), np.float32)

        def score_block(first: int) -> np.ndarray:
            block = slice(first, first + size)
            errors[block] = self.score(windows.cut(block))
            return errors[block]

        with separate_threads() as pool:
            for done in pool.map(score_block, range(0, len(windows), size)):
                finished(done)
        return errors

    @torch.inference_mode()
    def score(self, keypoints: np.ndarray) -> np.ndarray:
        """The errors of windows that are already cut, (windows, frames, joints, 3)."""
        if not len(keypoints):
            return np.empty((0, self.settings.views, COLUMNS), np.float32)
        cut, views = torch.from_numpy(keypoints).to(self.device), []
        for view in range(self.settings.views):
            poses, weight, size = self.normaliser(cut, view)
            past = self.network.masked(poses[:, :PAST], weight[:, :PAST])
            condition = self._conditioning(past.to(self._condition_type)).float()
            inputs = (condition, poses[:, PAST:], weight[:, PAST:])
            if isinstance(self.network.diffusion, Ddpm):
                calls = zip(*(values.split(self._call) for values in inputs), strict=True)
                views.append(torch.cat([self._sampled(self.network.diffusion, *c) for c in calls]))
            else:
                views.append(self._corrected(self.network.diffusion, *inputs))
        errors = functional.pad(torch.stack(views, dim=1), (0, 1), value=1).cpu().numpy()
        if self.expected is not None:
            expected, larger = self.expected(
                size.cpu().numpy(), joints_seen(weight), speed_of(poses, weight)
            )
            errors /= expected[:, None, None]
            # A window that holds fewer frames is weaker evidence, either way.
            frames = weight.flatten(2).amax(2).sign().mean(1).cpu().numpy()
            errors[..., 0] **= np.sqrt(frames)[:, None]
            errors[..., -1] = larger[:, None]
        return errors

    def _corrected(
        self, diffusion: Denoising, condition: Tensor, future: Tensor, weight: Tensor
    ) -> Tensor:
        """The root mean square of what the network would change in the observed future."""

        def unet(poses: Tensor, condition: Tensor) -> Tensor:
            # oneDNN compiles a kernel for each shape that it meets, so keep to a few.
            count = len(poses)
            if count % SIZE_STEP:
                padded = torch.arange(count + -count % SIZE_STEP).clamp(max=count - 1)
                poses, condition = poses[padded], condition[padded]
            calls = zip(poses.split(self._call), condition.split(self._call), strict=True)
            return torch.cat([self.unet(*call) for call in calls])[:count]

        predict = self.network.predictor(unet, condition, weight)
        clean = diffusion.denoise(predict, future, future.new_tensor([self.settings.noise]))
        return self._by_region((clean - future).square(), weight).sqrt()

    def _sampled(
        self, diffusion: Ddpm, condition: Tensor, future: Tensor, weight: Tensor
    ) -> Tensor:
        """The error of sampled futures: the best, worst, middle or mean of them."""
        windows, samples = len(future), self.settings.samples
        condition, future, weight = (
            values.repeat_interleave(samples, dim=0) for values in (condition, future, weight)
        )
        predict = self.network.predictor(self.unet, condition, weight)
        sampled = diffusion.sample(predict, self._noise.repeat(1, windows, 1, 1, 1))
        errors = functional.smooth_l1_loss(sampled, future, reduction="none")
        return aggregate(
            self._by_region(errors, weight).view(windows, samples, -1), self.settings.aggregate
        )

    def _by_region(self, errors: Tensor, weight: Tensor) -> Tensor:
        weight = weight[..., 0]
        totals = ((errors[..., 0] + errors[..., 1]) * weight).sum(1) @ self._members
        return totals / (2 * weight.sign().sum(1) @ self._members).clamp_min(1e-6)


def joints_seen(weight: Tensor) -> np.ndarray:
    return weight.sign().flatten(1).sum(1).cpu().numpy()


def speed_of(poses: Tensor, weight: Tensor) -> np.ndarray:
    """The length of the mean step, over the joints seen at both its ends."""
    both = (weight[:, 1:] * weight[:, :-1]).flatten(1)
    steps = poses.diff(dim=1).flatten(1, 2)
    total = torch.hypot(*((steps[..., axis] * both).sum(1) for axis in (0, 1)))
    return (total / both.sum(1).clamp_min(1)).cpu().numpy()


def aggregate(errors: Tensor, how: str) -> Tensor:
    """(windows, samples, columns) -> (windows, columns), choosing samples by their first column."""
    if how == "mean":
        return errors.mean(1)
    count = errors.shape[1]
    ranks = {"min": [0], "max": [count - 1], "median": [(count - 1) // 2, count // 2]}[how]
    chosen = errors[..., :1].argsort(dim=1)[:, ranks]
    return errors.take_along_dim(chosen, dim=1).mean(1)
