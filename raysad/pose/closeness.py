"""Someone nearer to a camera than people come is odd, however they move."""

from dataclasses import dataclass

import numpy as np

from raysad.pose.expectation import Expectation
from raysad.pose.windows import Timeline

POWER = 0.5
# Footage is from another picture if this share of it lies outside, and most of it is too close.
OUTSIDE_SHARE = 0.01


@dataclass
class Closeness:
    """For one clip or stream. It is off for a camera or a picture that training did not see."""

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
        """`WindowScorer`'s errors as scores, whose last column is what closeness added.

        `poses` has one pose of each window.
        """
        scores = errors.copy()
        if self.expectation is None:
            scores[..., -1] = 1
            return scores
        factor = (errors[..., -1] / self.expectation.closest_to(self.camera)).clip(1) ** POWER
        self.windows += len(errors)
        self.close += int((factor[:, 0] > 1).sum())
        if self.frame_size is None:
            self.outside += self.expectation.count_outside(poses)
        # Roots, so that one wild window does not carry the mean over its neighbours.
        scores[..., -1] = 1 if self.other_picture else np.sqrt(factor)
        scores[..., 0] = np.sqrt(errors[..., 0]) * scores[..., -1]
        return scores


def with_closeness(
    timeline: Timeline, errors: np.ndarray, expectation: Expectation | None
) -> tuple[np.ndarray, list[str]]:
    """Every window's scores, and the clips that seem to be from another picture."""
    footage, rows, parts, others = timeline.footage, timeline.rows[timeline.first_poses], [], []
    bounds = np.searchsorted(timeline.window_clips, np.arange(len(footage.clips) + 1))
    for clip, first, after in zip(footage.clips, bounds, bounds[1:], strict=False):
        closeness = Closeness(expectation, clip.camera, footage.frame_size)
        parts.append(closeness(errors[first:after], timeline.windows.keypoints[rows[first:after]]))
        others += [clip.name] * closeness.other_picture
    return np.concatenate(parts), others
