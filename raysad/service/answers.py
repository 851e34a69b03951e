"""From a request's bytes to the reply's, through the code that the commands use."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from pydantic_core import to_json

from raysad.errors import RaysadError
from raysad.io.inputs import read_poses, read_tracks
from raysad.pose.windows import Timeline, timeline_to_score
from raysad.service.messages import CrowdRequest, ScoreRequest, validated

if TYPE_CHECKING:
    from raysad.pose.model import Model

# A reply has a row for every frame, and must come in a minute or so.
MAX_FRAMES, MAX_NETWORK_CALLS = 200_000, 2_000_000


def timeline_of(body: bytes, model: "Model") -> Timeline:
    request = validated(ScoreRequest, body)
    frames = [pose["frame"] for pose in request.poses]
    if max(frames) - min(frames) >= MAX_FRAMES:
        raise RaysadError(
            f"poses: frame runs from {min(frames)} to {max(frames)}; "
            f"a request may span {MAX_FRAMES:,}."
        )
    if len({pose["track"] for pose in request.poses}) * request.fps > 25 * MAX_FRAMES:
        raise RaysadError("poses: too many tracks for one request at this fps. Split it.")
    footage = replace(read_poses(request.table(), request.fps, request.frame_size), source="poses")
    timeline = timeline_to_score(footage, model.settings)
    if len(timeline.windows) > (most := MAX_NETWORK_CALLS // model.network.calls_per_window):
        raise RaysadError(
            f"poses: {len(timeline.windows):,} windows; this model takes {most:,} a request."
        )
    return timeline


def score_reply(timeline: Timeline, errors: np.ndarray, model: "Model") -> tuple[bytes, int]:
    """The reply, and how many events it holds."""
    from raysad.pose.verdicts import judge  # the crowd's replicas need no torch

    results = judge(timeline, errors, model)
    reply = {
        "model": model.name,
        "frames": results.frames.to_pylist(),
        "people": results.people.drop_columns("pose_row").to_pylist(),
        "events": results.events.to_pylist(),
        "not_scored": results.summary["not_scored"],
    }
    return to_json(reply), len(results.events)


def crowd_reply(body: bytes) -> bytes:
    from raysad.crowds.settings import RECIPES
    from raysad.crowds.verdicts import judge

    request = validated(CrowdRequest, body)
    footage = replace(read_tracks(request.table()), source="points")
    findings = judge(footage, RECIPES[request.recipe])
    tracks = findings.tracks.sort_by([("raw_score", "descending")])
    return to_json(
        {"tracks": tracks.to_pylist(), "not_scored": footage.left_out | findings.not_scored}
    )
