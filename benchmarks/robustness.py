"""What AUROC becomes without identities, at other frame rates and sizes, and live."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import ndimage

import raysad
from benchmarks.common import FRAME_SIZES, SETS, parser, row
from raysad.evaluation.frames import evaluate_frames, frame_auroc
from raysad.evaluation.protocols import counted_frames
from raysad.footage import Footage
from raysad.io.inputs import read_poses
from raysad.io.labels import read_frame_labels
from raysad.io.models import read_model
from raysad.pose.events import find_events
from raysad.pose.evidence import window_scores
from raysad.pose.model import Model
from raysad.pose.pooling import pool_from_the_past
from raysad.pose.windows import lay_out
from raysad.skeleton import COORDINATE_COLUMNS


def with_columns(table: pa.Table, columns: dict[str, pa.ChunkedArray]) -> pa.Table:
    return pa.table({name: columns.get(name, table[name]) for name in table.column_names})


def live(
    model: Model, footage: Footage, labels: dict[str, np.ndarray], protocol: str | None
) -> tuple[float, str]:
    """AUROC from past frames only, and how long after each labelled event's start one is announced.

    A test holds `pool_from_the_past` to the stream itself.
    """
    timeline = lay_out(footage, model.settings.window)
    errors = model.network.scorer()(timeline.windows)
    scores, _ = window_scores(timeline, errors, model.network.expectation)
    poses, raw = pool_from_the_past(timeline, scores, model.settings)
    assert model.calibration.live
    frames, delays, events = [], [], 0
    for number, clip in enumerate(footage.clips):
        own = footage.clip_numbers[poses] == number
        frame, scores = footage.frames[poses[own]], np.zeros(clip.length)
        np.maximum.at(scores, frame - clip.first_frame, raw[own])
        frames.append(scores)
        alarm = raw[own] > model.calibration.live.threshold(clip.camera, 5)
        found = find_events(
            footage.track_numbers[poses[own]], frame, alarm, model.settings.events, footage.fps
        )
        announced = frame[found.first] + model.settings.events.min_seconds * footage.fps - 1
        truth = labels[clip.name] & counted_frames(protocol, clip.name, len(labels[clip.name]))
        for (span,) in ndimage.find_objects(ndimage.label(truth)[0]):
            during = announced[(announced < span.stop) & (frame[found.last] >= span.start)]
            delays += [max(0, during.min() - span.start) / footage.fps] if len(during) else []
            events += 1
    delay = f"{np.median(delays):.2f} s, on {len(delays)} of {events} events"
    return frame_auroc(footage, np.concatenate(frames), labels, protocol), delay


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("models", type=Path, help="from pose_accuracy")
    given = arguments.parse_args()
    for name, protocol in SETS.items():
        model, testing = read_model(given.models / f"{name}-0"), given.data / name / "testing"
        footage, labels = read_poses(testing), read_frame_labels(testing, {})
        table, (width, height) = footage.table, FRAME_SIZES[name]
        larger = with_columns(table, {c: pc.multiply(table[c], 3) for c in COORDINATE_COLUMNS})
        for case, results in {
            "as it is": raysad.score(model, table),
            "no identities": raysad.score(model, table.drop_columns("track")),
            "three times the resolution": raysad.score(
                model, larger, frame_size=(3 * width, 3 * height)
            ),
        }.items():
            row(name, case, f"{evaluate_frames(results, labels, protocol)['auroc']:.4f}")

        even = table.filter(footage.frames % 2 == 0)
        half = raysad.score(
            model, with_columns(even, {"frame": pc.divide(even["frame"], 2)}), fps=12.5
        ).frames
        scores = []
        for clip in footage.clips:
            own = half.filter(pc.field("clip") == clip.name)
            frames = np.arange(clip.first_frame, clip.last_frame + 1)
            scores.append(np.interp(frames, 2 * own["frame"].to_numpy(), own["raw_score"]))
        row(
            name,
            "half the frame rate",
            frame_auroc(footage, np.concatenate(scores), labels, protocol),
        )
        row(name, "live, and the median delay", *live(model, footage, labels, protocol))


if __name__ == "__main__":
    main()
