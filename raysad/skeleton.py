"""The 17 COCO joints, and the body regions that a `reason` can name."""

import numpy as np

from raysad.errors import RaysadError

JOINTS = (
    "nose",
    "left_eye",
    "right_eye",
    "left_ear",
    "right_ear",
    "left_shoulder",
    "right_shoulder",
    "left_elbow",
    "right_elbow",
    "left_wrist",
    "right_wrist",
    "left_hip",
    "right_hip",
    "left_knee",
    "right_knee",
    "left_ankle",
    "right_ankle",
)

BODY_REGIONS = {
    "head": ("nose", "left_eye", "right_eye", "left_ear", "right_ear"),
    "torso": ("left_shoulder", "right_shoulder", "left_hip", "right_hip"),
    "left_arm": ("left_elbow", "left_wrist"),
    "right_arm": ("right_elbow", "right_wrist"),
    "left_leg": ("left_knee", "left_ankle"),
    "right_leg": ("right_knee", "right_ankle"),
}

BONES = (
    *((0, 1), (0, 2), (1, 3), (2, 4), (0, 5), (0, 6)),
    *((5, 6), (5, 11), (6, 12), (11, 12)),
    *((5, 7), (7, 9), (6, 8), (8, 10)),
    *((11, 13), (13, 15), (12, 14), (14, 16)),
)
"""Lines to draw, as places in `JOINTS`. Each belongs to the region of its second joint."""

HEIGHTS = (0.91, 0.93, 0.93, 0.92, 0.92, *np.repeat([0.82, 0.64, 0.51, 0.5, 0.28, 0.05], 2))
"""Of each joint of someone standing, in body heights."""

COORDINATE_COLUMNS = tuple(f"{joint}_{axis}" for joint in JOINTS for axis in "xy")
CONFIDENCE_COLUMNS = tuple(f"{joint}_conf" for joint in JOINTS)

LAYOUTS = {
    17: tuple(range(17)),
    18: (0, 15, 14, 17, 16, 5, 2, 6, 3, 7, 4, 11, 8, 12, 9, 13, 10),  # OpenPose's COCO-18
    25: (0, 16, 15, 18, 17, 5, 2, 6, 3, 7, 4, 12, 9, 13, 10, 14, 11),  # OpenPose's BODY_25
}
"""Where the COCO joints lie in a skeleton of this many."""


def pose_columns(keypoints: np.ndarray) -> dict[str, np.ndarray]:
    """The pose table's columns, from (poses, joints, 3), or from 2 without confidences."""
    fields = ("x", "y", "conf")[: keypoints.shape[2]]
    names = [f"{joint}_{field}" for joint in JOINTS for field in fields]
    return dict(zip(names, keypoints.reshape(len(keypoints), len(names)).T, strict=True))


def wrong_joint_count(source: object, found: object) -> RaysadError:
    return RaysadError(
        f"{source} has {found} joints a pose. raysad takes the 17 COCO joints, and OpenPose's "
        "COCO-18 and BODY_25."
    )
