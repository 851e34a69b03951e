"""From windows' errors to a raw score for each person in each frame, and for each frame."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from raysad.footage import Footage
from raysad.pose.settings import PoseSettings, ScoreSettings
from raysad.pose.windows import Timeline, steadying_kernel

GAUSSIAN_REACH = 4  # in σ


@dataclass(frozen=True)
class PersonScores:
    """One entry for each pose that was scored, in the order of the footage's table."""

    poses: np.ndarray
    """Rows of that table."""
    track: np.ndarray
    frame: np.ndarray
    raw: np.ndarray
    smoothed: np.ndarray
    regions: np.ndarray
    """(poses, body regions): each one's error, and NaN where none of its joints was seen."""
    closeness: np.ndarray
    """The factor by which being near the camera raised the score."""


@dataclass(frozen=True)
class FrameScores:
    """One entry for each frame of each clip, from the clip's first pose to its last."""

    clip: np.ndarray
    frame: np.ndarray
    unsmoothed: np.ndarray
    raw: np.ndarray
    people: np.ndarray


def pool(
    timeline: Timeline, errors: np.ndarray, settings: ScoreSettings
) -> tuple[PersonScores, FrameScores]:
    """`errors` is (windows, views, columns), as `Evidence` gives them."""
    footage, poses = timeline.footage, timeline.poses
    track = footage.track_numbers[poses]
    frame = footage.frames[poses]
    clip = footage.clip_numbers[poses]
    lengths = np.array([each.length for each in footage.clips])
    ends = np.cumsum(lengths)
    shift = ends - lengths - [each.first_frame for each in footage.clips]
    slot = frame + shift[clip]
    frame_clip = np.repeat(np.arange(len(lengths)), lengths)

    over_windows = _mean_over_windows if settings.over_windows == "mean" else _max_over_windows
    by_view = over_windows(timeline, errors[:, :, 0])
    if pad := round(settings.absence_seconds * footage.fps):
        by_view[_near_absence(track, slot, (ends - lengths)[clip], ends[clip] - 1, pad)] = 0
    people = np.bincount(slot, minlength=ends[-1])
    if settings.over_people == "max":
        views = [_largest(slot, view, len(people)) for view in by_view.T]
    else:
        everyone = _tracks_per_clip(footage)[frame_clip]
        views = [_spread(slot, view, people, everyone) for view in by_view.T]
    unsmoothed = np.mean(views, axis=0)

    sigma = settings.smoothing_seconds * footage.fps
    delay = round(settings.delay_seconds * footage.fps)
    raw = np.concatenate([_smooth(part, sigma, delay) for part in np.split(unsmoothed, ends[:-1])])
    own = by_view.mean(axis=1)
    # Capped by the frame's, so that no event lies in frames that raise no alarm.
    smoothed = np.minimum(_smooth_tracks(track, frame, own, sigma), raw[slot])
    regions = errors[:, :, 1:].mean(axis=1)
    with np.errstate(invalid="ignore"):
        regions = _mean_over_windows(timeline, regions) / _mean_over_windows(timeline, regions > 0)
    return (
        PersonScores(poses, track, frame, own, smoothed, regions[:, :-1], own / regions[:, -1]),
        FrameScores(frame_clip, np.arange(len(raw)) - shift[frame_clip], unsmoothed, raw, people),
    )


def live_decay(settings: ScoreSettings, fps: float) -> float:
    """How much of a live score carries over from one frame to the next."""
    return math.exp(-1 / (settings.smoothing_seconds * fps)) if settings.smoothing_seconds else 0


def pool_from_the_past(
    timeline: Timeline, errors: np.ndarray, settings: PoseSettings
) -> tuple[np.ndarray, np.ndarray]:
    """The poses that a `Stream` would score, and its raw scores, for whole footage at once."""
    footage, starts, span = timeline.footage, timeline.windows.starts, timeline.windows.span
    wanted = timeline.rows - span + 1 - len(steadying_kernel(settings.window, footage.fps)) // 2
    window = np.searchsorted(starts, wanted).clip(max=len(starts) - 1)
    poses, window = timeline.poses[starts[window] == wanted], window[starts[window] == wanted]
    steps = np.diff(footage.frames[poses], prepend=0)
    decay = live_decay(settings.score, footage.fps)
    goes_on = (np.diff(footage.track_numbers[poses], prepend=-1) == 0) & (steps < span)
    carried = np.where(goes_on, decay ** steps.clip(1), 0)
    # sums[i] += carried[i] * sums[i - 1], in doubling strides rather than one by one.
    sums, stride = np.stack([errors[window, :, 0].mean(axis=1), np.ones(len(poses))]), 1
    while carried.max(initial=0) > 1e-9:
        sums[:, stride:] += carried[stride:] * sums[:, :-stride]
        carried[stride:] *= carried[:-stride].copy()
        stride *= 2
    return poses, sums[0] / sums[1]


def _mean_over_windows(timeline: Timeline, values: np.ndarray) -> np.ndarray:
    starts = timeline.windows.starts
    first = np.searchsorted(starts, timeline.rows - timeline.windows.span, "right")
    after = np.searchsorted(starts, timeline.rows, "right")
    totals = np.zeros((len(values) + 1, values.shape[1]))
    np.cumsum(values, axis=0, out=totals[1:], dtype=np.float64)
    return (totals[after] - totals[first]) / (after - first)[:, None]


def _max_over_windows(timeline: Timeline, values: np.ndarray) -> np.ndarray:
    windows = timeline.windows
    at_start = np.zeros((len(windows.keypoints), values.shape[1]))
    at_start[windows.starts] = values
    looking_back = (windows.span - 1) // 2
    return ndimage.maximum_filter1d(
        at_start, windows.span, 0, mode="constant", origin=looking_back
    )[timeline.rows]


def _near_absence(
    track: np.ndarray, slot: np.ndarray, clip_first: np.ndarray, clip_last: np.ndarray, pad: int
) -> np.ndarray:
    """Mark poses within `pad` frames of a frame of the clip in which their person is absent."""
    opens = (np.diff(track, prepend=-1) != 0) | (np.diff(slot, prepend=0) != 1)
    run = np.cumsum(opens) - 1
    first, last = slot[opens][run], slot[np.roll(opens, -1)][run]
    return ((slot - first < pad) & (first > clip_first)) | (
        (last - slot < pad) & (last < clip_last)
    )


def _largest(slot: np.ndarray, scores: np.ndarray, frames: int) -> np.ndarray:
    largest = np.zeros(frames)
    np.maximum.at(largest, slot, scores)
    return largest


def _spread(
    slot: np.ndarray, scores: np.ndarray, present: np.ndarray, everyone: np.ndarray
) -> np.ndarray:
    """The last line of Algorithm 2, over everyone in the clip. The absent count as 0."""
    least = np.where(present == everyone, np.inf, 0)
    np.minimum.at(least, slot, scores)
    mean = np.bincount(slot, scores, len(present)) / everyone
    return mean + np.log((1 + _largest(slot, scores, len(present))) / (1 + least))


def _tracks_per_clip(footage: Footage) -> np.ndarray:
    tracks = footage.track_numbers
    return np.array([tracks[c.rows.stop - 1] - tracks[c.rows.start] + 1 for c in footage.clips])


def _smooth(scores: np.ndarray, sigma: float, delay: int = 0) -> np.ndarray:
    delayed = np.concatenate([np.zeros(delay), scores])[: len(scores)]
    return ndimage.gaussian_filter1d(delayed, sigma, truncate=GAUSSIAN_REACH) if sigma else delayed


def _smooth_tracks(
    track: np.ndarray, frame: np.ndarray, scores: np.ndarray, sigma: float
) -> np.ndarray:
    """Each person's scores, smoothed over the frames in which they are present."""
    apart = round(GAUSSIAN_REACH * sigma) + 2
    steps = np.where(np.diff(track, prepend=-1), apart, np.diff(frame, prepend=0).clip(max=apart))
    place = np.cumsum(steps)
    values, present = np.zeros((2, place[-1] + apart))
    values[place], present[place] = scores, 1
    return _smooth(values, sigma)[place] / _smooth(present, sigma)[place]
