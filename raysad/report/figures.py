"""The people to draw: every pose with its score. The report and the video share them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from raysad.footage import Clip, Footage
from raysad.pose.events import REASONS
from raysad.results import PoseResults
from raysad.skeleton import BODY_REGIONS, JOINTS

STAGE_POSES = 50_000  # enough to find where a clip's people go
REGION_JOINTS = {
    region: [JOINTS.index(joint) for joint in joints]
    for region, joints in (BODY_REGIONS | {"whole_body": JOINTS, "too_close": JOINTS}).items()
}


class Figures:
    """Arrays with an entry for each row of the poses. One that was not scored has the score 0."""

    def __init__(self, results: PoseResults) -> None:
        self.footage = Footage(results.poses, fps=results.summary["fps"])
        self.keypoints = self.footage.keypoints()
        self.visible = ~np.isnan(self.keypoints[..., 0]).all(axis=1)
        self._frame_size = results.summary["frame_size"]
        self._stages: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        people, rows = results.people, results.people["pose_row"].to_numpy()
        self.scores = np.zeros(len(self.keypoints))
        self.regions = np.zeros(len(self.keypoints), int)
        self.scores[rows] = people["smoothed_score"].to_numpy()
        self.regions[rows] = pc.index_in(people["region"], pa.array(REASONS)).to_numpy()

    def stage(self, clip: Clip) -> tuple[np.ndarray, np.ndarray]:
        """The corner and size of the picture or, where that is unknown, of what the clip uses."""
        if self._frame_size:
            return np.zeros(2), np.array(self._frame_size, float)
        if clip.name not in self._stages:
            poses = self.keypoints[clip.rows]
            points = poses[:: 1 + len(poses) // STAGE_POSES].reshape(-1, 2)
            self._stages[clip.name] = stage_around(points[~np.isnan(points[:, 0])])
        return self._stages[clip.name]


def stage_around(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The corner and size of a box with a margin and sane proportions, strays aside."""
    low, high = np.quantile(points, [0.001, 0.999], axis=0) if len(points) else np.zeros((2, 2))
    size = 1.1 * (high - low)
    size = np.maximum(size, [size[1], size[0] / 2.5]) if size.any() else np.ones(2)
    return (low + high - size) / 2, size
