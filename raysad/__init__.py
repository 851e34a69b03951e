"""Find unusual behaviour in fixed-camera footage, with no labelled anomalies."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from raysad.errors import RaysadError

__version__ = "0.1.0"

if TYPE_CHECKING:
    from raysad.api.convert import convert
    from raysad.api.crowd import crowd
    from raysad.api.demo import demo
    from raysad.api.evaluate import evaluate
    from raysad.api.render import render
    from raysad.api.score import score
    from raysad.api.serve import serve, serving
    from raysad.api.stream import StreamScorer
    from raysad.api.train import calibrate, train
    from raysad.api.tune import tune

__all__ = [
    "RaysadError",
    "StreamScorer",
    "calibrate",
    "convert",
    "crowd",
    "demo",
    "evaluate",
    "render",
    "score",
    "serve",
    "serving",
    "train",
    "tune",
]

# Loaded on first use, so that `import raysad` and `--help` wait for neither torch nor Ray.
_MODULES = {"calibrate": "train", "serving": "serve", "StreamScorer": "stream"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'raysad' has no attribute '{name}'")
    return getattr(import_module(f"raysad.api.{_MODULES.get(name, name)}"), name)
