"""`raysad evaluate`."""

from typing import Any

from raysad.errors import RaysadError, some_of
from raysad.evaluation.frames import evaluate_frames
from raysad.evaluation.tracks import evaluate_tracks
from raysad.io.files import PathLike
from raysad.io.labels import read_frame_labels, read_track_labels
from raysad.io.results import read_results
from raysad.progress import log
from raysad.results import CrowdResults, Results


def evaluate(
    results: Results | PathLike, labels: PathLike, *, protocol: str | None = None
) -> dict[str, Any]:
    """Compare results with labels: of frames for `score`'s, and of tracks for `crowd`'s."""
    found = read_results(results)
    if isinstance(found, CrowdResults):
        if protocol:
            raise RaysadError(
                "--protocol masks frames, and crowd results are by track. Leave it out."
            )
        measures = evaluate_tracks(found, read_track_labels(labels))
        if count := measures["tracks_without_labels"]:
            log.warning("Left out %d tracks that have no label.", count)
    else:
        last = found.frames.group_by("clip").aggregate([("frame", "max")]).to_pylist()
        lengths = {row["clip"]: row["frame_max"] + 1 for row in last}
        measures = evaluate_frames(found, read_frame_labels(labels, lengths), protocol)
    for lacking in ("results", "labels"):
        if clips := measures.get(f"clips_without_{lacking}"):
            log.warning("Left out, having no %s: %s.", lacking, some_of(clips))
    if count := measures.get("frames_past_the_labels"):
        log.warning("Left out %d scored frames past the end of their clip's labels.", count)
    return measures
