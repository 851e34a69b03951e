"""`raysad evaluate`."""

from typing import Any

from raysad.errors import some_of
from raysad.evaluation.frames import evaluate_frames
from raysad.io.files import PathLike
from raysad.io.labels import read_frame_labels
from raysad.io.results import read_results
from raysad.progress import log
from raysad.results import PoseResults


def evaluate(
    results: PoseResults | PathLike, labels: PathLike, *, protocol: str | None = None
) -> dict[str, Any]:
    """Compare results with labels."""
    measures = evaluate_frames(read_results(results), read_frame_labels(labels), protocol)
    for lacking in ("results", "labels"):
        if clips := measures[f"clips_without_{lacking}"]:
            log.warning("Left out, having no %s: %s.", lacking, some_of(clips))
    if count := measures["frames_past_the_labels"]:
        log.warning("Left out %d scored frames past the end of their clip's labels.", count)
    return measures
