"""A trained pose detector: all that a model folder holds."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

from raysad.configuration import Section
from raysad.errors import RaysadError
from raysad.pose.calibration import Calibration
from raysad.pose.diffusion import DIFFUSIONS
from raysad.pose.expectation import Expectation
from raysad.pose.network import Network, Weights
from raysad.pose.normalise import Normaliser, Scaler
from raysad.pose.scorer import WindowScorer
from raysad.pose.settings import PoseSettings

# The most network calls a window at which one core keeps up with a busy camera.
LIVE_CALLS = 8


class TrainingRecord(Section):
    recipe: str
    windows: int
    steps: int
    workers: int
    seconds: float
    """In the training loop."""
    loss: float


@dataclass(frozen=True)
class TrainedNetwork:
    """What it takes to score windows, in a form that travels to workers."""

    settings: PoseSettings
    weights: Weights
    scaler: Scaler | None
    expectation: Expectation | None = None

    @property
    def calls_per_window(self) -> int:
        score = self.settings.score
        return score.views * DIFFUSIONS[self.settings.network.diffusion].calls(score)

    def scorer(
        self, frame_size: tuple[int, int] | None = None, device: str = "cpu"
    ) -> WindowScorer:
        network = Network(self.settings)
        network.load_weights(self.weights)
        normaliser = Normaliser(self.settings.window, self.scaler, frame_size)
        expected = self.expectation and self.expectation.in_picture(frame_size)
        return WindowScorer(network, normaliser, expected, device)


@dataclass(frozen=True)
class Model:
    network: TrainedNetwork
    calibration: Calibration
    training: TrainingRecord

    @property
    def settings(self) -> PoseSettings:
        return self.network.settings

    @cached_property
    def name(self) -> str:
        """A digest of all that decides its answers, so that a reply can say who gave it."""
        network = self.network
        digest = hashlib.sha256(
            repr((network.settings, network.scaler, network.expectation, self.calibration)).encode()
        )
        for key in sorted(network.weights):
            digest.update(network.weights[key].tobytes())
        return digest.hexdigest()[:12]

    def require_live(self, gpu: bool) -> None:
        if (calls := self.network.calls_per_window) > LIVE_CALLS and not gpu:
            raise RaysadError(
                f"This model takes {calls:,} network calls a window, too slow to stream on a CPU. "
                "Score whole clips with it, use a GPU, or train with the default recipe."
            )

    def threshold(self, camera: str = "") -> float:
        """The raw score above which this camera raises an alarm."""
        return self.calibration.offline.threshold(
            camera, self.settings.calibration.false_alarms_per_hour
        )
