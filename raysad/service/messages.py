"""Requests, and their way into the tables that files also become."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, with_config
from typing_extensions import TypedDict

from raysad.configuration import first_problem
from raysad.errors import RaysadError
from raysad.footage import DEFAULT_CAMERA, DEFAULT_FPS
from raysad.io.checks import MAX_COORDINATE, MAX_FRAME, is_missing
from raysad.io.inputs import MAX_FPS, MIN_FPS
from raysad.skeleton import JOINTS, pose_columns

MAX_BODY_BYTES, MAX_MESSAGE_BYTES = 32 * 2**20, 2**20
MAX_PEOPLE = 500

Name = Annotated[str, Field(min_length=1, max_length=200)]
FrameNumber = Annotated[int, Field(ge=0, le=MAX_FRAME)]
Number = Annotated[float, Field(ge=-MAX_COORDINATE, le=MAX_COORDINATE, allow_inf_nan=False)]
Joint = Annotated[list[Number | None], Field(min_length=2, max_length=3)]
Side = Annotated[int, Field(ge=1, le=100_000)]
_LENIENT = ConfigDict(coerce_numbers_to_str=True)
_STANDING = [
    [320 + 12 * (-1) ** n * min(n, 1), 80 + 22 * ((n + 1) // 2), 0.9] for n in range(len(JOINTS))
]


@with_config(_LENIENT)
class Person(TypedDict):
    track: Name
    keypoints: Annotated[list[Joint | None], Field(min_length=len(JOINTS), max_length=len(JOINTS))]


@with_config(_LENIENT)
class Pose(Person):
    frame: FrameNumber


@with_config(_LENIENT)
class Point(TypedDict):
    track: Name
    frame: FrameNumber
    x: Number
    y: Number


def _split_size(size: Any) -> Any:
    """A query gives the size as text, `1920x1080`."""
    return re.split("[x,]", size.lower()) if isinstance(size, str) else size


class Source(BaseModel):
    """What a request may say of its camera."""

    model_config = _LENIENT | ConfigDict(extra="forbid")

    camera: Name = DEFAULT_CAMERA
    fps: float = Field(DEFAULT_FPS, ge=MIN_FPS, le=MAX_FPS)
    frame_size: Annotated[tuple[Side, Side] | None, BeforeValidator(_split_size)] = None


class ScoreRequest(Source):
    clip: Name = "clip"
    poses: list[Pose] = Field(
        min_length=1,
        fail_fast=True,
        examples=[[{"track": "7", "frame": n, "keypoints": _STANDING} for n in range(8)]],
    )

    def table(self) -> pa.Table:
        columns = {
            "track": [p["track"] for p in self.poses],
            "frame": [p["frame"] for p in self.poses],
        }
        return _named(columns | pose_columns(keypoints_of(self.poses)), self.clip, self.camera)


class CrowdRequest(Source):
    clip: Name = "clip"
    recipe: Literal["default", "paper"] = "default"
    points: list[Point] = Field(
        min_length=1,
        fail_fast=True,
        examples=[
            [{"track": str(n), "frame": t, "x": t, "y": n} for n in range(5) for t in range(4)]
        ],
    )

    def table(self) -> pa.Table:
        points = pa.Table.from_pylist(self.points)
        return _named({name: points[name] for name in points.column_names}, self.clip, self.camera)


class Frame(BaseModel):
    frame: FrameNumber
    people: list[Person] = Field(max_length=MAX_PEOPLE, fail_fast=True)


Message = TypeVar("Message", bound=BaseModel)


def validated(kind: type[Message], content: bytes | str | dict[str, Any]) -> Message:
    try:
        return (
            kind.model_validate(content)
            if isinstance(content, dict)
            else kind.model_validate_json(content)
        )
    except ValidationError as error:
        raise RaysadError(first_problem(error)) from None


def keypoints_of(people: Sequence[Person]) -> np.ndarray:
    """(people, joints, 3), with NaN for a missing joint and 1 for a missing confidence."""
    flat: list[float | None] = []
    for person in people:
        for joint in person["keypoints"]:
            flat += (None, None, 0) if joint is None else joint if len(joint) == 3 else (*joint, 1)
    keypoints = np.array(flat, float).reshape(-1, len(JOINTS), 3)
    keypoints[..., 2] = np.nan_to_num(keypoints[..., 2], nan=1)
    keypoints[is_missing(keypoints[..., 0], keypoints[..., 1], keypoints[..., 2]), :2] = np.nan
    return keypoints


def _named(columns: dict[str, Any], clip: str, camera: str) -> pa.Table:
    rows = len(columns["frame"])
    return pa.table({"clip": pa.repeat(clip, rows), "camera": pa.repeat(camera, rows)} | columns)
