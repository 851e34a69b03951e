"""The paper's tracker: the centroid of each box's corners, followed by Kanade-Lucas."""

from collections.abc import Iterable

import cv2
import numpy as np

from raysad.crowds.settings import TrackerSettings

POINTS_PER_SECOND = 10
# In grey levels between two frames, and in pixels over one refresh interval.
CHANGED, MOVED = 8, 1.5
# Nearer the edge, a point slides along it rather than leave with its object.
MARGIN = 6


class Tracker:
    """Takes grey pictures one at a time, and keeps only the last."""

    def __init__(self, settings: TrackerSettings, fps: float) -> None:
        self.settings = settings
        self._refresh = max(1, round(settings.refresh_seconds * fps))
        self._record = max(1, round(fps / POINTS_PER_SECOND))
        self._shortest = settings.min_seconds * fps
        self._picture = np.empty((0, 0), np.uint8)
        self._ids = np.empty(0, np.int32)
        self._points = self._anchors = np.empty((0, 2), np.float32)
        self._started = self.frames = 0
        self._seen: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []

    def add(self, picture: np.ndarray) -> None:
        if self.frames:
            if (self.frames - 1) % self._refresh == 0:
                self._keep(np.linalg.norm(self._points - self._anchors, axis=1) >= MOVED)
                self._start_points(picture)
            if (self.frames - 1) % self._record == 0:
                self._note()
            self._follow(picture)
        self._picture = picture
        self.frames += 1

    def finish(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each point's track, frame and position, without the tracks that stayed put."""
        self._note()
        ids, frames, points = (np.concatenate(each) for each in zip(*self._seen, strict=True))
        low = np.full((self._started, 2), np.inf, np.float32)
        high = np.zeros((self._started, 2), np.float32)
        np.minimum.at(low, ids, points)
        np.maximum.at(high, ids, points)
        kept = np.linalg.norm((high - low).clip(0), axis=1) >= self.settings.min_span * max(
            self._picture.shape
        )
        kept &= np.bincount(ids, minlength=self._started) * self._record > self._shortest
        rows = np.flatnonzero(kept[ids])
        rows = rows[np.argsort(ids[rows], kind="stable")]
        return (np.cumsum(kept) - 1)[ids[rows]], frames[rows], points[rows]

    def _note(self) -> None:
        self._seen.append(
            (self._ids, np.full(len(self._ids), self.frames - 1, np.int32), self._points)
        )

    def _keep(self, which: np.ndarray) -> None:
        self._ids, self._points, self._anchors = (
            each[which] for each in (self._ids, self._points, self._anchors)
        )

    def _boxes(self, points: np.ndarray) -> np.ndarray:
        column, row = (points // self.settings.box).astype(int).T
        return row * (self._picture.shape[1] // self.settings.box + 1) + column

    def _start_points(self, following: np.ndarray) -> None:
        """One point in each box that has none, if something moves there."""
        changed = cv2.dilate(
            (cv2.absdiff(self._picture, following) > CHANGED).view(np.uint8), np.ones((3, 3))
        )
        found = cv2.goodFeaturesToTrack(self._picture, 0, 0.01, 3, mask=changed)
        corners = np.empty((0, 2), np.float32) if found is None else found.reshape(-1, 2)
        corners = corners[~np.isin(self._boxes(corners), self._boxes(self._points))]
        _, box, count = np.unique(self._boxes(corners), return_inverse=True, return_counts=True)
        fresh = np.column_stack([np.bincount(box, axis) / count for axis in corners.T])
        self._ids = np.append(self._ids, self._started + np.arange(len(fresh), dtype=np.int32))
        self._points = self._anchors = np.vstack([self._points, fresh], dtype=np.float32)
        self._started += len(fresh)

    def _follow(self, picture: np.ndarray) -> None:
        if not len(self._points):
            return
        ahead, found = _flow(self._picture, picture, self._points)
        back, found_back = _flow(picture, self._picture, ahead)
        returned = np.linalg.norm(back - self._points, axis=1) <= self.settings.max_return_error
        inside = ((ahead >= MARGIN) & (ahead < np.subtract(picture.shape[::-1], MARGIN))).all(
            axis=1
        )
        self._points = ahead
        self._keep(found & found_back & returned & inside)


def _flow(
    before: np.ndarray, after: np.ndarray, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03)
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        before, after, points, points.copy(), winSize=(16, 16), maxLevel=2, criteria=stop
    )
    return moved, found.ravel() > 0


def track(
    pictures: Iterable[np.ndarray], settings: TrackerSettings, fps: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`Tracker.finish` for grey pictures of any size, in their own pixels."""
    tracker, scale = Tracker(settings, fps), 1.0
    for picture in pictures:
        scale = min(1, settings.longest_side / max(picture.shape))
        tracker.add(
            picture
            if scale == 1
            else cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        )
    ids, frames, points = tracker.finish()
    return ids, frames, (points + 0.5) / scale - 0.5
