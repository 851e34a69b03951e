"""From windows' errors to their scores: on a scale that pools well, and higher near the camera."""

from dataclasses import dataclass

import numpy as np

from raysad.pose.expectation import Expectation
from raysad.pose.windows import Timeline

CLOSENESS_POWER = 0.5
# Footage is from another picture if this share of it lies outside, and most of it is too close.
OUTSIDE_SHARE = 0.01


@dataclass
class Evidence:
    """For one clip or stream. Closeness counts only for a camera and picture that training saw."""

    expectation: Expectation | None
    camera: str
    frame_size: tuple[int, int] | None
    windows: int = 0
    close: int = 0
    outside: int = 0

    @property
    def other_picture(self) -> bool:
        return self.outside > OUTSIDE_SHARE * self.windows and 2 * self.close > self.windows

    def __call__(self, errors: np.ndarray, poses: np.ndarray) -> np.ndarray:
        """`WindowScorer`'s errors as scores, whose last column is the score without closeness.

        `poses` has one pose of each window.
        """
        scores = errors.copy()
        if self.expectation is None:
            scores[..., -1] = errors[..., 0]
            return scores
        closeness = errors[..., -1] / self.expectation.closest_to(self.camera)
        factor = closeness.clip(1) ** CLOSENESS_POWER
        self.windows += len(errors)
        self.close += int((factor[:, 0] > 1).sum())
        if self.frame_size is None:
            self.outside += self.expectation.count_outside(poses)
        scores[..., 0] = _softened(errors[..., 0] * (1 if self.other_picture else factor))
        scores[..., -1] = _softened(errors[..., 0])
        return scores


def _softened(relative_error: np.ndarray) -> np.ndarray:
    """Near 0 below the expected error and logarithmic above, so no one window carries a mean."""
    return np.log1p(relative_error.clip(1e-3, 1e9) ** 4)


def window_scores(
    timeline: Timeline, errors: np.ndarray, expectation: Expectation | None
) -> tuple[np.ndarray, list[str]]:
    """Every window's scores, and the clips that seem to be from another picture."""
    footage, rows, parts, others = timeline.footage, timeline.rows[timeline.first_poses], [], []
    bounds = np.searchsorted(timeline.window_clips, np.arange(len(footage.clips) + 1))
    for clip, first, after in zip(footage.clips, bounds, bounds[1:], strict=False):
        evidence = Evidence(expectation, clip.camera, footage.frame_size)
        parts.append(evidence(errors[first:after], timeline.windows.keypoints[rows[first:after]]))
        others += [clip.name] * evidence.other_picture
    return np.concatenate(parts), others
