"""Follow people from frame to frame, where a file does not say who is who."""

from dataclasses import replace
from itertools import count

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from raysad.errors import RaysadError
from raysad.footage import Footage, starts_of, stretches
from raysad.io.checks import in_order
from raysad.io.formats.reading import Reading

ABSENCE_SECONDS = 0.5
# How far, in body sizes, joints may lie from where they were expected: at once, and a second.
REACH, REACH_PER_SECOND = 0.2, 1.0
# Body sizes a second. At a low frame rate, a runner's first step is longer than `REACH`.
SPRINT = 3.5
# Between two that fit, the one seen more lately wins.
COST_PER_SECOND = 0.3
VELOCITY_MEMORY = 0.7
MAX_PEOPLE = 1000
_NEVER = 1e6


def with_identities(footage: Footage, reading: Reading) -> Footage:
    """Link the poses that have no track, and those of a track that is in two places at once."""
    table, track = footage.table, footage.track_numbers
    clash = track[~starts_of(table, "clip", "track", "frame")]
    unknown = np.isin(track, clash) | pc.equal(table["track"], "").to_numpy()
    if not unknown.any():
        return footage
    keypoints = footage.keypoints()
    seen = ~np.isnan(keypoints[..., 0]).all(axis=1)
    reading.count("poses with no joints and no identity", unknown & ~seen)
    names = table["track"].to_numpy()
    for clip in footage.clips:
        rows = clip.rows.start + np.flatnonzero(seen[clip.rows])
        if not unknown[rows].any():
            continue
        frames = footage.frames[rows]
        if np.unique(frames, return_counts=True)[1].max() > MAX_PEOPLE:
            raise RaysadError(
                f"{footage.source} has over {MAX_PEOPLE} people in a frame, and no identities."
            )
        linked = link(
            keypoints[rows], frames, np.where(unknown[rows], -1, track[rows]), footage.fps
        )
        known = {
            number: name
            for number, name in zip(track[rows], names[rows], strict=True)
            if number not in clash and name
        }
        taken = {*names[clip.rows]}
        fresh = (name for number in count(1) if (name := f"p{number}") not in taken)
        known |= {number: next(fresh) for number in np.unique(linked) if number not in known}
        names[rows] = [known[number] for number in linked]
    reading.notes.append(
        f"Linked {int((unknown & seen).sum()):,} poses into tracks by their positions, as the "
        "input gave them no identity of their own."
    )
    table = table.set_column(
        table.schema.get_field_index("track"), "track", pa.array(names, pa.string())
    )
    return replace(footage, table=in_order(table.filter(seen | ~unknown), footage.source, reading))


def link(keypoints: np.ndarray, frames: np.ndarray, known: np.ndarray, fps: float) -> np.ndarray:
    """A track number for each pose. One that is `known` (not -1) keeps its own."""
    # Slow to import, and most input has identities.
    from scipy.optimize import linear_sum_assignment

    points = keypoints[..., 0] + 1j * keypoints[..., 1]
    extent = np.nanmax(keypoints, axis=1) - np.nanmin(keypoints, axis=1)
    sizes = np.hypot(*extent.T)
    track, numbers = known.copy(), count(known.max() + 1 + len(known))
    # For each row, what is known of its person by then.
    remembered, velocity = points.copy(), np.zeros(len(points), points.dtype)
    latest: dict[int, int] = {}
    reach = max(REACH, SPRINT / fps)
    # By position within a frame, so that the order of the input changes nothing.
    order = np.lexsort(
        [np.nanmean(keypoints[..., 1], axis=1), np.nanmean(keypoints[..., 0], axis=1), frames]
    )
    for span in stretches(np.diff(frames[order], prepend=-1) != 0):
        rows, now = order[span], frames[order[span.start]]
        absence = max(1, ABSENCE_SECONDS * fps) + 1
        latest = {number: row for number, row in latest.items() if now - frames[row] <= absence}
        new, here = rows[track[rows] < 0], {*track[rows].tolist()}
        old = np.array([row for number, row in latest.items() if number not in here], int)
        if len(new) and len(old):
            gap = now - frames[old]
            moved = points[new, None] - (remembered[old] + (velocity[old] * gap)[:, None])
            shared = ~np.isnan(moved)
            size = np.maximum(sizes[new, None], sizes[old]).clip(1e-9)
            distance = np.where(shared, abs(moved), 0).sum(2) / shared.sum(2).clip(1) / size
            allowed = shared.any(2) & (distance <= reach + REACH_PER_SECOND * gap / fps)
            cost = np.where(allowed, distance + COST_PER_SECOND * gap / fps, _NEVER)
            these, those = linear_sum_assignment(np.minimum(cost, 2 * reach + ABSENCE_SECONDS))
            these, those = these[allowed[these, those]], those[allowed[these, those]]
            a, b, steps = new[these], old[those], gap[those]
            drift = np.nanmean(moved[these, those], axis=1) / steps
            track[a], velocity[a] = track[b], velocity[b] + (1 - VELOCITY_MEMORY) * drift
            # A joint that is hidden now stays where it was on the body.
            carried = remembered[b] + ((velocity[b] + drift) * steps)[:, None]
            remembered[a] = np.where(np.isnan(points[a]), carried, points[a])
            sizes[a] = np.maximum(sizes[a], 0.9 * sizes[b])
        for row in rows.tolist():
            if track[row] < 0:
                track[row] = next(numbers)
            latest[track[row]] = row
    return track
