"""One clip's results as pictures: skeletons or trails, over the footage or on a blank stage."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import pyarrow.compute as pc

from raysad.crowds.paths import Tracks
from raysad.footage import Footage
from raysad.pose.events import REASONS
from raysad.report.figures import REGION_JOINTS, Figures, stage_around
from raysad.results import CrowdResults, PoseResults
from raysad.skeleton import BONES

STAGE_WIDTH, CURVE_HEIGHT = 960, 72
TRAIL_SECONDS, TRAIL_POINTS = 2, 12
# Blue, green, red.
DARK, WHITE, GREY, RED = (31, 24, 20), (255, 255, 255), (150, 140, 130), (48, 59, 255)
_SHADES = ([0, 0.3, 0.5, 0.7], np.array([(120, 200, 60), (90, 220, 200), (30, 160, 255), RED]))
_FINE = 4  # bits of a pixel


@dataclass(frozen=True)
class Stage:
    """What to draw on: the footage from frame 0, or, with None, blank pictures."""

    pictures: Iterable[np.ndarray] | None
    frame_size: list[int] | None

    def frames(
        self, first: int, last: int, points: np.ndarray
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
        """Each frame's number and picture, and the corner and scale that put `points` on it."""
        size = np.array(self.frame_size, float) if self.frame_size else None
        if self.pictures is not None:
            for frame, picture in enumerate(self.pictures):
                yield (
                    frame,
                    picture,
                    np.zeros(2),
                    np.ones(2) if size is None else picture.shape[1::-1] / size,
                )
            return
        corner, size = stage_around(points) if size is None else (np.zeros(2), size)
        scale = np.full(2, STAGE_WIDTH / size.max())
        blank = np.full((*(size * scale).round().astype(int)[::-1], 3), DARK, np.uint8)
        for frame in range(first, last + 1):
            yield frame, blank.copy(), corner, scale


def _shade(score: float) -> list[float]:
    return [float(np.interp(score, _SHADES[0], channel)) for channel in _SHADES[1].T]


def _lines(picture: np.ndarray, lines: np.ndarray, colour: Iterable[float], weight: float) -> None:
    fine = (lines.clip(-1e6, 1e6) * 2**_FINE).round().astype(np.int32)
    thickness = max(1, round(weight * picture.shape[1] / STAGE_WIDTH))
    cv2.polylines(picture, list(fine), False, list(colour), thickness, cv2.LINE_AA, _FINE)


def _label(picture: np.ndarray, text: str, place: np.ndarray) -> None:
    size = max(0.4, 0.55 * picture.shape[1] / STAGE_WIDTH)
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, size, 1)
    x = int(np.clip(place[0] - width / 2, 3, picture.shape[1] - width - 3))
    y = int(np.clip(place[1] - 10, height + 3, len(picture) - 5))
    cv2.rectangle(picture, (x - 3, y - height - 3), (x + width + 3, y + 5), RED, -1)
    cv2.putText(picture, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, size, WHITE, 1, cv2.LINE_AA)


def _curve(scores: np.ndarray, width: int) -> np.ndarray:
    strip = np.full((CURVE_HEIGHT, width, 3), DARK, np.uint8)
    peaks = np.maximum.reduceat(scores, np.arange(width) * len(scores) // width)
    strip[:, peaks > 0.5] = (40, 36, 90)
    strip[CURVE_HEIGHT // 2] = GREY
    line = np.column_stack([np.arange(width), 3 + (CURVE_HEIGHT - 6) * (1 - peaks)])
    _lines(strip, line[None], WHITE, 1)
    return strip


def skeletons(results: PoseResults, clip_name: str, stage: Stage) -> Iterator[np.ndarray]:
    figures = Figures(results)
    footage = figures.footage
    clip = next(clip for clip in footage.clips if clip.name == clip_name)
    rows = clip.rows.start + np.flatnonzero(figures.visible[clip.rows])
    rows = rows[np.lexsort([figures.scores[rows], footage.frames[rows]])]  # the worst on top
    frames, points = footage.frames[rows], figures.keypoints[rows].reshape(-1, 2)
    scores = results.frames.filter(pc.field("clip") == clip_name)["score"].to_numpy()
    bones, curve = np.array(BONES), None
    for frame, picture, corner, scale in stage.frames(
        clip.first_frame, clip.last_frame, points[~np.isnan(points[:, 0])]
    ):
        for row in rows[slice(*np.searchsorted(frames, [frame, frame + 1]))]:
            joints, score = (figures.keypoints[row] - corner) * scale, figures.scores[row]
            seen = bones[~np.isnan(joints[bones]).any(axis=(1, 2))]
            _lines(picture, joints[seen], _shade(score) if score else GREY, 2)
            if score > 0.5:
                region = REASONS[figures.regions[row]]
                odd = joints[seen[np.isin(seen[:, 1], REGION_JOINTS[region])]]
                _lines(picture, odd, WHITE, 6)
                _lines(picture, odd, RED, 3)
                top = np.array([np.nanmean(joints[:, 0]), np.nanmin(joints[:, 1])])
                _label(picture, f"{region.replace('_', ' ')} {score:.2f}", top)
        curve = _curve(scores, picture.shape[1]) if curve is None else curve
        whole = np.vstack([picture, curve])
        cursor = round((frame - clip.first_frame + 0.5) / clip.length * picture.shape[1])
        cv2.line(whole, (cursor, len(picture)), (cursor, len(whole)), _shade(0.5), 2)
        yield whole


def trails(results: CrowdResults, clip_name: str, stage: Stage) -> Iterator[np.ndarray]:
    footage = Footage(results.points.filter(pc.field("clip") == clip_name))
    verdicts = results.tracks.filter(pc.field("clip") == clip_name)
    reasons = dict(zip(verdicts["track"].to_pylist(), verdicts["reason"].to_pylist(), strict=True))
    tracks = Tracks.of(footage)
    reason = np.array(
        [
            reasons.get(name, "")
            for name in footage.table["track"].take(tracks.bounds[:-1]).to_pylist()
        ],
        object,
    )
    back = np.linspace(TRAIL_SECONDS * results.summary["clips"][clip_name]["fps"], 0, TRAIL_POINTS)
    start, end = tracks.start, tracks.start + tracks.duration
    for frame, picture, corner, scale in stage.frames(
        start.min(), end.max(), tracks.points.view(float).reshape(-1, 2)
    ):
        here = np.flatnonzero((start <= frame) & (frame <= end))
        lines = tracks.at(here[:, None], (frame - start[here])[:, None] - back).view(float)
        lines, flagged = (lines.reshape(-1, TRAIL_POINTS, 2) - corner) * scale, reason[here] != ""
        _lines(picture, lines[~flagged], _shade(0), 1)
        _lines(picture, lines[flagged], RED, 3)
        # One label for each reason: an object in video has many tracks.
        for text, line in dict(zip(reason[here][flagged], lines[flagged], strict=True)).items():
            _label(picture, text.replace("_", " "), line[-1])
        yield picture
