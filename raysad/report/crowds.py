"""The crowd report: paths over the scene, and each feature's clusters and outliers."""

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pyarrow as pa

from raysad.crowds.detector import Judged, Verdicts
from raysad.crowds.paths import as_columns
from raysad.crowds.verdicts import Findings
from raysad.report.figures import stage_around
from raysad.report.page import write_page
from raysad.results import CrowdResults

# These keep the file to a few megabytes, however many tracks there are.
SCENES, FLAGGED, PATHS, DOTS = 16, 300, 700, 300
WIDTH = 1000
COLOURS = ("#2d8fd8", "#35b27b", "#9a6fe0", "#d9b310", "#21b8c4", "#d977c2", "#8bb32e", "#8f9bb0")


def write_crowd_report(
    results: CrowdResults, findings: Findings, stills: Mapping[str, np.ndarray], path: Path
) -> None:
    counts = [len(verdicts.paths) for verdicts in findings.scenes.values()]
    ordered = sorted(
        zip(findings.scenes.items(), np.cumsum(counts) - counts, strict=True),
        key=lambda pair: -pair[0][1].raw_score.max(),
    )
    scenes = []
    for (name, verdicts), first in ordered[:SCENES]:
        table = findings.tracks[first : first + len(verdicts.paths)]
        clip = table["clip"][0].as_py()
        size = results.summary["clips"][clip]["frame_size"]
        scenes.append({"name": name} | _scene(verdicts, table, stills.get(clip), size))
    write_page("crowds.html", path, summary=results.summary, scenes=scenes)


def _some(which: np.ndarray, most: int) -> np.ndarray:
    rows = np.flatnonzero(which)
    return rows[:: 1 + len(rows) // most]


def _scene(
    verdicts: Verdicts, table: pa.Table, still: np.ndarray | None, frame_size: list[int] | None
) -> dict[str, Any]:
    routes = as_columns(verdicts.paths.route).reshape(len(table), -1, 2)
    corner, size = (
        (np.zeros(2), np.array(frame_size)) if frame_size else stage_around(routes.reshape(-1, 2))
    )
    alarm = verdicts.raw_score > 0
    flagged = np.argsort(-verdicts.raw_score, kind="stable")[: min(FLAGGED, alarm.sum())]
    flows = verdicts.features.get("route") or verdicts.features["shape"]

    def drawn(row: int) -> dict[str, Any]:
        points = ((routes[row] - corner) * (WIDTH / size[0])).round().astype(int).ravel().tolist()
        return {
            "points": " ".join(map(str, points)),
            "start": points[:2],
            "colour": _colour(flows.cluster[row]),
        }

    details = table.select(["clip", "track", "score", "reason"]).take(flagged).to_pylist()
    return {
        "tracks": len(table),
        "flagged_count": int(alarm.sum()),
        "width": WIDTH,
        "height": round(WIDTH * size[1] / size[0]),
        "picture": None if still is None else _jpeg(still),
        "usual": [drawn(row) for row in _some(~alarm, PATHS)],
        "flagged": [
            drawn(row) | more | {"frame": verdicts.paths.start[row]}
            for row, more in zip(flagged, details, strict=True)
        ],
        "features": {name: _scatter(feature) for name, feature in verdicts.features.items()},
    }


def _colour(cluster: int) -> str:
    return COLOURS[min(cluster, len(COLOURS) - 1)]


def _jpeg(picture: np.ndarray) -> str:
    scale = min(1, WIDTH / picture.shape[1])
    small = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return base64.b64encode(
        cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()
    ).decode()


def _scatter(feature: Judged) -> dict[str, Any]:
    """On the two directions in which the feature varies most, in a square of 200."""
    votes = feature.margin > 0
    rows = np.concatenate([_some(~votes, DOTS), _some(votes, DOTS // 3)])
    points = np.vstack([feature.vectors[rows], feature.modes[: len(COLOURS) - 1]])
    if points.shape[1] > 2:
        points = points @ np.linalg.svd(points - points.mean(axis=0), full_matrices=False)[2][:2].T
    places = (
        (8 + 184 * (points - points.min(axis=0)) / np.ptp(points, axis=0).clip(1e-9))
        .round()
        .astype(int)
        .tolist()
    )
    colours = [None if votes[row] else _colour(feature.cluster[row]) for row in rows]
    return {
        "dots": list(zip(places, colours, strict=False)),
        "modes": places[len(rows) :],
        "clusters": len(feature.modes),
        "votes": int(votes.sum()),
    }
