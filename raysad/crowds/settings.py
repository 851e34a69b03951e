"""Every setting of the crowd detector, and the two recipes."""

from typing import Literal

from pydantic import Field

from raysad.configuration import Section


class TrackerSettings(Section):
    """Lengths are in pixels of the picture after it is shrunk to `longest_side`."""

    longest_side: int = Field(720, ge=64, le=4096)
    box: int = Field(16, ge=4, le=256)
    refresh_seconds: float = Field(0.8, gt=0, le=60)
    """How often empty boxes get a fresh point, and still points are dropped."""
    max_return_error: float = Field(1.0, gt=0)
    """How far a point tracked forward and then back may land from its start."""
    min_span: float = Field(0.02, ge=0, le=1)
    """Tracks that span less of the picture's longest side are dropped."""
    min_seconds: float = Field(0.7, ge=0)
    """So are briefer ones: most are a point that slid off something."""


class ClusterSettings(Section):
    kernel: Literal["gaussian", "flat"] = "flat"
    bandwidth_quantile: float = Field(0.1, gt=0, le=1)
    """The bandwidth is the mean distance within which a track finds this share of the others."""


class CrowdSettings(Section):
    seed: int = Field(0, ge=0, lt=2**32)
    method: Literal["support", "entropy"] = "support"
    """`support` asks how few tracks are alike; `entropy` is the paper's rule on its features."""
    votes: int = Field(1, ge=1, le=4)
    """Features that must find a track odd."""
    threshold: float = Field(4.0, gt=0)
    """How many of the scene's standard deviations above its usual value a feature votes."""
    relief: float = Field(1.2, ge=0)
    """How far the threshold may come down, while it flags no more than 1.5% of the scene."""
    min_points: int = Field(4, ge=4)
    tracker: TrackerSettings = TrackerSettings()
    cluster: ClusterSettings = ClusterSettings()


RECIPES = {
    "default": CrowdSettings(),
    "paper": CrowdSettings(
        method="entropy",
        votes=3,
        threshold=0.5,
        relief=0,
        cluster=ClusterSettings(kernel="gaussian"),
    ),
}
