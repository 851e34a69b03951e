"""Poses and tracks as each program writes them. A pose is (track, frame, (17, 3) keypoints)."""

import json
from collections import defaultdict

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from raysad.skeleton import JOINTS

FRAME_SIZE = (1024, 512)
COCO_18 = "nose neck right_shoulder right_elbow right_wrist left_shoulder left_elbow left_wrist"
COCO_18 += " right_hip right_knee right_ankle left_hip left_knee left_ankle"
COCO_18 += " right_eye left_eye right_ear left_ear"
BODY_25 = COCO_18.replace("right_hip", "mid_hip right_hip") + " foot" * 6


def dump(path, content):
    path.write_text(json.dumps(content))
    return path


def by_frame(poses):
    frames = defaultdict(list)
    for track, frame, keypoints in poses:
        frames[frame].append((track, keypoints))
    return frames.items()


def as_table(poses):
    names = [f"{joint}_{field}" for joint in JOINTS for field in ("x", "y", "conf")]
    return pa.Table.from_pylist(
        [{"track": t, "frame": f} | dict(zip(names, k.ravel(), strict=True)) for t, f, k in poses]
    )


def table_csv(poses, folder):
    csv.write_csv(as_table(poses), folder / "clip.csv")
    return folder


def table_parquet(poses, folder):
    parquet.write_table(as_table(poses), folder / "clip.parquet")
    return folder / "clip.parquet"


def morais(poses, folder):
    for track, frame, keypoints in poses:
        with open(folder / f"{track}.csv", "a") as file:
            print(frame, *keypoints[:, :2].ravel(), sep=",", file=file)
    return folder


def alphapose(poses, folder):
    people = [
        {"image_id": f"{f}.jpg", "keypoints": k.ravel().tolist(), "idx": [float(t)]}
        for t, f, k in poses
    ]
    return dump(folder / "clip.json", people)


def tracked_person(poses, folder):
    people = defaultdict(dict, {"empty": {}})
    for track, frame, keypoints in poses:
        people[track][f"{frame:04}"] = {"keypoints": keypoints.ravel().tolist(), "scores": None}
    return dump(folder / "clip_alphapose_tracked_person.json", people)


def openpose(layout):
    def write(poses, folder):
        for frame, people in by_frame(poses):
            rows = [
                [k[JOINTS.index(name)] if name in JOINTS else np.ones(3) for name in layout.split()]
                for _, k in people
            ]
            content = [
                {"person_id": [-1], "pose_keypoints_2d": np.ravel(row).tolist()} for row in rows
            ]
            dump(folder / f"clip_{frame:012}_keypoints.json", {"version": 1.3, "people": content})
        return folder

    return write


def ultralytics(extra):
    def write(poses, folder):
        for frame, people in by_frame(poses):
            with open(folder / f"clip_{frame + 1}.txt", "w") as file:
                for track, keypoints in people:
                    print(
                        0,
                        *[0.5] * 4,
                        *(keypoints / (*FRAME_SIZE, 1)).ravel(),
                        *extra(track),
                        file=file,
                    )
        return folder

    return write


def mmpose(wrapped):
    def write(poses, folder):
        frames = [
            {
                "frame_id": frame + wrapped,
                "instances": [
                    {"keypoints": k[:, :2].tolist(), "keypoint_scores": k[:, 2].tolist()}
                    for _, k in people
                ],
            }
            for frame, people in by_frame(poses)
        ]
        return dump(
            folder / "clip.json", {"meta_info": {}, "instance_info": frames} if wrapped else frames
        )

    return write


WITH_IDENTITIES = {
    "csv": table_csv,
    "parquet": table_parquet,
    "morais": morais,
    "alphapose": alphapose,
    "tracked-person": tracked_person,
    "ultralytics, id": ultralytics(lambda track: [track]),
    "ultralytics, confidence and id": ultralytics(lambda track: [0.8, track]),
}
POSE_WRITERS = WITH_IDENTITIES | {
    "openpose 18": openpose(COCO_18),
    "openpose 25": openpose(BODY_25),
    "ultralytics": ultralytics(lambda _: []),
    "ultralytics, confidence": ultralytics(lambda _: [0.8]),
    "mmpose": mmpose(False),
    "mmpose demo": mmpose(True),
}
TRACK_ROWS = {
    "table": lambda t, f, x, y: f"{t},{f},{x},{y}",
    "mot": lambda t, f, x, y: f"{f + 1},{t},{x - 2},{y - 8},4,8,0.9,-1,-1,-1",
    "trajnet": lambda t, f, x, y: f"{f}.0\t{t}.0\t{x}\t{y}",
    "obsmat": lambda t, f, x, y: "".join(f"   {n:.7e}" for n in (f, int(t), x, 0, y, 1, 0, 1)),
    "sdd": lambda t, f, x, y: f'{t} {x - 2} {y - 4} {x + 2} {y + 4} {f} 0 0 1 "Biker"',
}
