"""What each command prints when it is done."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from raysad.api.tune import Study
    from raysad.pose.model import Model
    from raysad.results import CrowdResults, PoseResults

MOST_ROWS = 10
PERCENTAGES = {
    "auroc": "AUROC",
    "average_precision": "Average precision",
    "unsmoothed_auroc": "AUROC, unsmoothed",
    "unsmoothed_average_precision": "Average precision, unsmoothed",
    "precision": "Precision at the threshold",
    "recall": "Recall at the threshold",
    "f_score": "F-score at the threshold",
    "accuracy": "Accuracy at the threshold",
}


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    shown = Table(*header, box=None, pad_edge=False)
    for row in rows:
        # Names come from users' files: neither Rich's markup nor the terminal may act on them.
        cells = ("".join(c if c.isprintable() else "?" for c in str(cell)) for cell in row)
        shown.add_row(*map(Text, cells))
    Console().print(shown)


def trained(model: Model, out: str) -> None:
    record = model.training
    rate = record.steps * model.settings.train.batch_size / record.seconds
    print(
        f"Trained {record.steps:,} steps in {record.seconds:.0f} s: {rate:,.0f} windows a second."
    )
    calibrated(model, out)


def calibrated(model: Model, out: str) -> None:
    minutes = 60 * model.calibration.offline.overall.hours
    print(f"Threshold: {model.threshold():.4g}, from {minutes:.1f} minutes of normal footage.")
    print(f"Model {model.name}: {out}")


def pose_results(results: PoseResults, out: str) -> None:
    summary, events = results.summary, results.events
    print(f"Scored {summary['scored']:,} poses in {len(summary['clips']):,} clip(s).")
    _not_scored(summary)
    print(f"{len(events):,} event(s){_cut_short(len(events))}")
    if events:
        table(
            ("Clip", "Track", "Seconds", "Score", "Reason"),
            (
                (
                    e["clip"],
                    e["track"],
                    f"{e['start_seconds']:.1f} to {e['end_seconds']:.1f}",
                    f"{e['score']:.2f}",
                    e["reason"],
                )
                for e in events[:MOST_ROWS].to_pylist()
            ),
        )
    print(f"Report: {out.rstrip('/')}/report.html")


def crowd_results(results: CrowdResults, out: str) -> None:
    summary = results.summary
    print(f"Scored {summary['scored']:,} tracks in {len(summary['scenes']):,} scene(s).")
    _not_scored(summary)
    print(f"{summary['flagged']:,} flagged{_cut_short(summary['flagged'])}")
    if worst := results.tracks[: min(MOST_ROWS, summary["flagged"])].to_pylist():
        rows = ((row["clip"], row["track"], f"{row['score']:.2f}", row["reason"]) for row in worst)
        table(("Clip", "Track", "Score", "Reason"), rows)
    print(f"Report: {out.rstrip('/')}/report.html")


def study(found: Study, out: str) -> None:
    rows = found.trials[:MOST_ROWS].to_pylist()
    names = [name for name in rows[0] if name not in ("seconds", "planted_auroc")]
    table(
        [name.rpartition(".")[2] for name in names],
        (
            [f"{row[name]:.3g}" if isinstance(row[name], float) else row[name] for name in names]
            for row in rows
        ),
    )
    calibrated(found.best, f"{out}/best")
    print(f"Report: {out}/report.html")
    print(f"Curves and HParams: tensorboard --logdir {out}/tensorboard")


def measures(found: Mapping[str, Any]) -> None:
    rows = [
        (label, "no alarms" if found[name] is None else f"{found[name]:.1%}")
        for name, label in PERCENTAGES.items()
        if name in found
    ]
    if "events" in found:
        rows.append(("Events caught", f"{found['events_caught']} of {found['events']}"))
        rows.append(("False alarms an hour", f"{found['false_alarms_per_hour']:.1f}"))
    table(("Measure", "Value"), rows)


def _not_scored(summary: Mapping[str, Any]) -> None:
    if counts := summary["not_scored"]:
        print(f"Not scored: {'; '.join(f'{count:,} {cause}' for cause, count in counts.items())}.")


def _cut_short(count: int) -> str:
    return f", the worst {MOST_ROWS} of them:" if count > MOST_ROWS else ":" if count else "."
