"""Every setting of the pose detector, and the two recipes."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field

from raysad.configuration import Section, flatten


class WindowSettings(Section):
    spacing_seconds: float = Field(0.16, gt=0, le=2)
    """Time between the six frames of a window."""
    normalise: Literal["window", "box"] = "window"
    """`window` keeps movement across the picture; `box` centres every frame on its own."""
    mask_missing: bool = True
    """Leave missing joints out of the loss and the score, rather than count them as zeros."""
    steadying_seconds: float = Field(0.06, ge=0, le=1)
    """σ of the Gaussian that takes the pose estimator's jitter out of each joint."""


class NetworkSettings(Section):
    conditioning: Literal["graph", "encoder", "autoencoder"] = "graph"
    neighbours: int = Field(5, ge=1, le=33)
    """δ: edges from each node of the learned graph."""
    regions: int = Field(4, ge=2, le=12)
    """η: pieces of the jigsaw."""
    puzzle: Literal["inter", "intra", "none"] = "inter"
    forecast: bool = True
    diffusion: Literal["denoising", "ddpm"] = "denoising"
    """`denoising` scores a window in one call; `ddpm` samples futures in nine steps each."""
    batch_norm: bool = False


class TrainSettings(Section):
    steps: int | None = Field(2000, ge=1)
    """None trains for `epochs` instead."""
    epochs: int = Field(120, ge=1)
    batch_size: int = Field(512, ge=1, le=65536)
    """Windows a step, over all workers together."""
    views: int = Field(1, ge=1, le=5)
    occlusion: float = Field(0.5, ge=0, le=1)
    """The share of windows in which some joints are hidden."""
    learning_rate: float = Field(4e-3, gt=0)
    schedule: Literal["one_cycle", "exponential"] = "one_cycle"
    weight_decay: float = Field(0.01, ge=0)
    max_gradient_norm: float | None = Field(1.0, gt=0)
    mixed_precision: bool = True
    """bfloat16 products, on a GPU that has them."""
    forecast_weight: float = Field(0.01, ge=0)
    """λ1 of equation 10."""
    puzzle_weight: float = Field(0.1, ge=0)
    """λ2 of equation 10."""
    puzzle_share: float = Field(0.25, gt=0, le=1)
    """The share of steps that draw a puzzle. The rest see the graph as scoring does."""
    reconstruction_weight: float = Field(0.1, ge=0)
    """λ of equation 19."""


class ScoreSettings(Section):
    stride_seconds: float = Field(0.12, ge=0, le=1)
    """Time between the windows that are scored. A live stream scores one every frame."""
    views: int = Field(1, ge=1, le=5)
    noise: float = Field(0.1, ge=0.1, le=1.6)
    """The σ that `denoising` is told the observed future carries."""
    samples: int = Field(50, ge=1, le=1000)
    """M: futures that `ddpm` draws for each window."""
    bfloat16: bool = True
    """Let `ddpm` sample in bfloat16, on a CPU that has it."""
    relative: bool = True
    """Judge errors against what training saw at that size, speed and closeness to the camera."""
    aggregate: Literal["min", "mean", "median", "max"] = "min"
    over_windows: Literal["mean", "max"] = "mean"
    over_people: Literal["max", "spread"] = "max"
    absence_seconds: float = Field(0.0, ge=0, le=60)
    """Zero a person's score this close to where they are absent."""
    delay_seconds: float = Field(0.0, ge=0, le=60)
    smoothing_seconds: float = Field(0.4, ge=0, le=60)
    """σ of the Gaussian over time."""


class EventSettings(Section):
    min_seconds: float = Field(0.4, ge=0)
    merge_seconds: float = Field(1.0, ge=0)

    def lasts(self, frames: Any, fps: float) -> Any:
        """Whether alarms that span so many frames make an event."""
        return frames >= round(self.min_seconds * fps, 6)

    def parts(self, quiet_frames: Any, fps: float) -> Any:
        """Whether so many frames with no alarm end one."""
        return quiet_frames > self.merge_seconds * fps


class CalibrationSettings(Section):
    false_alarms_per_hour: float = Field(5.0, gt=0)
    held_out: float = Field(0.15, gt=0, le=0.5)
    """The share of each camera's poses that training never sees."""
    max_network_calls: int = Field(2_000_000, ge=1)


class PoseSettings(Section):
    seed: int = Field(0, ge=0, lt=2**32)
    window: WindowSettings = WindowSettings()
    network: NetworkSettings = NetworkSettings()
    train: TrainSettings = TrainSettings()
    score: ScoreSettings = ScoreSettings()
    events: EventSettings = EventSettings()
    calibration: CalibrationSettings = CalibrationSettings()

    def changed(self, changes: Mapping[str, Any]) -> Self:
        flat = dict(flatten(changes))
        # Whoever asks for epochs does not want the recipe's step count to overrule them.
        return super().changed({"train.steps": None} | flat if "train.epochs" in flat else flat)


RECIPES = {
    "default": PoseSettings(),
    "paper": PoseSettings(
        window=WindowSettings(
            spacing_seconds=0.04, normalise="box", mask_missing=False, steadying_seconds=0
        ),
        network=NetworkSettings(diffusion="ddpm", batch_norm=True),
        train=TrainSettings(
            steps=None,
            batch_size=1024,
            views=5,
            learning_rate=1e-3,
            schedule="exponential",
            weight_decay=0.0,
            max_gradient_norm=None,
            puzzle_weight=1.0,
            puzzle_share=1.0,
        ),
        score=ScoreSettings(
            stride_seconds=0,
            views=5,
            relative=False,
            over_windows="max",
            over_people="spread",
            delay_seconds=0.32,
            smoothing_seconds=0.6,
        ),
    ),
}
