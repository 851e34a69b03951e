"""The files that pose estimators write."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic_core import from_json

from raysad.errors import RaysadError
from raysad.io.files import File
from raysad.io.formats.reading import Part, Reading, first_numbers
from raysad.skeleton import JOINTS, LAYOUTS, pose_columns, wrong_joint_count

Pose = tuple[str, float, Any]
"""The track ('' for none), the frame, and x, y and confidence for each joint in turn."""

_OPENPOSE_NAME = re.compile(r"(?:(.*)_)?(\d+)_keypoints")
_ULTRALYTICS_NAME = re.compile(r"(?:(.*)_)?(\d+)")
_ULTRALYTICS_BOX = 5  # the class, then four numbers


def _table(source: object, poses: Iterable[Pose]) -> pa.Table:
    tracks, frames, rows = [*zip(*poses, strict=True)] or [(), (), ()]
    for length in {*map(len, rows)}:
        if length % 3 or length // 3 not in LAYOUTS or length != len(rows[0]):
            raise wrong_joint_count(source, f"{length / 3:g}")
    values = np.array(rows or np.empty((0, 3 * len(JOINTS))), np.float64)
    values = values.reshape(len(rows), values.shape[1] // 3, 3)
    columns = pose_columns(values[:, LAYOUTS[values.shape[1]]])
    return pa.table(
        {"track": pa.array(tracks, pa.string()), "frame": np.array(frames, float)} | columns
    )


def _from_json(file: File, name: str, poses_in: Callable[[Any], Iterable[Pose]]) -> list[Pose]:
    with file.reading(name):
        try:
            return [
                (track, frame, np.array(row, float).ravel())
                for track, frame, row in poses_in(from_json(file.text()))
            ]
        except (LookupError, TypeError, AttributeError, OverflowError) as error:
            cause = (
                f"it lacks {error}" if isinstance(error, KeyError) else "it has another structure"
            )
            raise ValueError(cause) from None


def _one_clip_a_file(
    files: list[File],
    reading: Reading,
    name: str,
    poses_in: Callable[[Any], Iterable[Pose]],
    ending: str = "",
) -> Iterator[Part]:
    for file, clip in reading.clips(files, [file.stem.removesuffix(ending) for file in files]):
        yield Part(str(file), clip, _table(file, _from_json(file, name, poses_in)))


def _one_frame_a_file(
    files: list[File], reading: Reading, pattern: re.Pattern[str]
) -> Iterator[tuple[str, list[tuple[File, int]]]]:
    """Each clip's name, and its files with the numbers in their names."""
    groups = defaultdict(list)
    for file in files:
        if not (match := pattern.fullmatch(file.stem)):
            raise RaysadError(
                f"{file} has no frame number in its name. Keep the estimator's names."
            )
        groups[(*file.folders, match[1] or file.folders[-1])].append((file, int(match[2])))
    firsts = [numbered[0][0] for numbered in groups.values()]
    named = reading.clips(firsts, [key[-1] for key in groups])
    return zip((clip for _, clip in named), groups.values(), strict=True)


def _mentions(file: File, *keys: str) -> bool:
    text = file.opening
    return text.lstrip()[:1] in ("[", "{") and any(f'"{key}"' in text for key in keys)


def _identity(value: Any) -> str:
    """AlphaPose writes 7, 7.0, [7.0] or [[7.0]]. A negative number means none."""
    while isinstance(value, list):
        value = value[0] if len(value) == 1 else None
    if isinstance(value, int | float):
        return f"{value:.15g}" if value >= 0 else ""
    return "" if value is None else str(value)


def fits_alphapose(file: File) -> bool:
    return _mentions(file, "image_id")


def read_alphapose(files: list[File], reading: Reading) -> Iterator[Part]:
    def poses_in(content: list[dict[str, Any]]) -> Iterator[Pose]:
        tracks = [_identity(person.get("idx")) for person in content]
        tracked, images = {*tracks} != {"0"}, dict[int, str]()
        for track, person in zip(tracks, content, strict=True):
            image = str(person["image_id"])
            digits = re.findall(r"\d+", re.sub(r"\.\w+$", "", image))
            if not digits or images.setdefault(int(digits[-1]), image) != image:
                raise ValueError(f"image '{image}' has no frame number of its own in its name")
            yield track if tracked else "", float(digits[-1]), person["keypoints"]

    return _one_clip_a_file(files, reading, "AlphaPose's JSON", poses_in)


def fits_tracked_person(file: File) -> bool:
    nested = re.match(r'\s*\{\s*"[^"]*"\s*:\s*[\[{]', file.opening) and _mentions(file, "keypoints")
    others = fits_alphapose(file) or fits_openpose(file) or fits_mmpose(file)
    return file.stem.endswith("_tracked_person") or bool(nested and not others)


def read_tracked_person(files: list[File], reading: Reading) -> Iterator[Part]:
    def poses_in(content: dict[str, Any]) -> Iterator[Pose]:
        for track, person in content.items():
            for stretch in person if isinstance(person, list) else [person or {}]:
                for frame, pose in stretch.items():
                    yield track, float(frame), pose["keypoints"]

    return _one_clip_a_file(
        files, reading, "tracked-person JSON", poses_in, "_alphapose_tracked_person"
    )


def fits_mmpose(file: File) -> bool:
    return _mentions(file, "instances", "instance_info", "meta_info")


def read_mmpose(files: list[File], reading: Reading) -> Iterator[Part]:
    def poses_in(content: Any) -> Iterator[Pose]:
        wrapped = isinstance(content, dict)  # by the demo script, which counts from 1
        for frame in content["instance_info"] if wrapped else content:
            for person in frame["instances"]:
                keypoints = np.array(person["keypoints"], float)
                scores = person.get("keypoint_scores") or np.ones(len(keypoints))
                pose = np.column_stack([keypoints, scores])
                yield _identity(person.get("track_id")), float(frame["frame_id"] - wrapped), pose

    return _one_clip_a_file(files, reading, "MMPose's JSON", poses_in)


def fits_openpose(file: File) -> bool:
    return _mentions(file, "people")


def read_openpose(files: list[File], reading: Reading) -> Iterator[Part]:
    def poses_in(content: dict[str, Any]) -> Iterator[Pose]:
        for person in content["people"]:
            if keypoints := person["pose_keypoints_2d"]:
                yield _identity(person.get("person_id")), 0, keypoints

    for clip, numbered in _one_frame_a_file(files, reading, _OPENPOSE_NAME):
        poses = (
            (track, frame, keypoints)
            for file, frame in numbered
            for track, _, keypoints in _from_json(file, "OpenPose's JSON", poses_in)
        )
        yield Part(str(reading.root), clip, _table(numbered[0][0], poses))


def fits_ultralytics(file: File) -> bool:
    row = first_numbers(file)
    return "," not in row and len(row.split()) > 10


def read_ultralytics(files: list[File], reading: Reading) -> Iterator[Part]:
    if reading.frame_size is None:
        raise RaysadError(
            f"{reading.root} holds Ultralytics poses, which are fractions of the picture. "
            "Pass --frame-size, such as 1920x1080."
        )
    end, scale = _ULTRALYTICS_BOX + 3 * len(JOINTS), np.tile([*reading.frame_size, 1], len(JOINTS))
    for clip, numbered in _one_frame_a_file(files, reading, _ULTRALYTICS_NAME):
        first, rows = min(1, *(frame for _, frame in numbered)), []
        for file, frame in numbered:
            with file.reading("Ultralytics' text"):
                found = [
                    np.array(line.split(), float)
                    for line in file.text().splitlines()
                    if line.strip()
                ]
            if odd := [len(row) for row in found if not end <= len(row) <= end + 2]:
                raise wrong_joint_count(
                    file, f"{odd[0]} columns, so {(odd[0] - _ULTRALYTICS_BOX) // 3}"
                )
            rows += [(frame - first, row) for row in found]
        # One extra column is the id if it is always whole, and else the box's confidence.
        extras = [row[end:] for _, row in rows]
        alone = all(len(extra) < 2 and not (extra % 1).any() for extra in extras)
        poses = (
            (
                _identity(row[-1]) if len(row) - end == (1 if alone else 2) else "",
                frame,
                row[_ULTRALYTICS_BOX:end] * scale,
            )
            for frame, row in rows
        )
        yield Part(str(reading.root), clip, _table(reading.root, poses))
