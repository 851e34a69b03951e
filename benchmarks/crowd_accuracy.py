"""Both crowd recipes on labelled tracks, planted anomalies, pasted objects and calm scenes."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.metrics import roc_auc_score

import raysad
from benchmarks.common import parser, row
from benchmarks.planting import KINDS, on_object, paste, plant
from raysad import synthetic
from raysad.io.inputs import read_tracks
from raysad.io.labels import read_track_labels
from raysad.results import CrowdResults

RECIPES = ("default", "paper")
# The square's first centre and its pixels a frame: across the flow, and against it.
PASTED = [
    ("subway-exit", 660 + 60j, -2.2 + 1.8j),
    ("subway-exit", 60 + 300j, 2.4 - 0.5j),
    ("pilgrims", 60 + 300j, 4 - 2.5j),
    ("highway", 40 + 200j, 3.6 + 0j),
    ("highway", 340 + 70j, 0.6 + 2.2j),
]
# Other seeds than those that the defaults were chosen on.
PLANTED = {"grand-central.csv.gz": range(100, 102), "ucy-students003.txt": range(100, 130)}


def among(results: CrowdResults, odd: set[str]) -> tuple[float, float, float]:
    """AUROC, and the shares flagged of the odd tracks and of the others."""
    truth = np.isin(results.tracks["track"].to_numpy(), list(odd))
    scores = results.tracks["raw_score"].to_numpy()
    return roc_auc_score(truth, scores), (scores[truth] > 0).mean(), (scores[~truth] > 0).mean()


def main() -> None:
    data = parser(__doc__).parse_args().data
    row(
        "Scene", *(f"{r}: {m}" for r in RECIPES for m in ("AUROC", "odd flagged", "others flagged"))
    )
    calm = {"synthetic streams": synthetic.crowd("calm", 1000, odd=False)}
    for name in ("casia", "traffic"):
        table = read_tracks(data / f"tracks/{name}.csv.gz").table
        odd = {
            track
            for (_, track), truth in read_track_labels(data / f"tracks/{name}.labels.csv").items()
            if truth
        }
        row(name, *(x for r in RECIPES for x in among(raysad.crowd(table, recipe=r), odd)))
        calm[f"{name}, normal only"] = table.filter(
            pc.invert(pc.is_in(table["track"], pa.array(odd)))
        )
    for name, seeds in PLANTED.items():
        footage = read_tracks(data / "tracks" / name)
        calm[f"{name}, as it is"] = footage.table
        for kind in KINDS:
            scenes = [plant(footage, kind, seed) for seed in seeds]
            found = [
                np.mean([among(raysad.crowd(t, recipe=r), odd) for t, odd in scenes], 0)
                for r in RECIPES
            ]
            row(f"{name}, {kind}", *np.concatenate(found))
    with tempfile.TemporaryDirectory() as scratch:
        for name, start, velocity in PASTED:
            video = Path(scratch) / "pasted.mp4"
            centres = paste(data / f"videos/{name}.avi", video, start, velocity)
            both = [raysad.crowd(video, recipe=recipe) for recipe in RECIPES]
            row(
                f"{name}, pasted square",
                *(x for each in both for x in among(each, on_object(each.points, centres))),
            )
    for name, table in calm.items():
        shares = [raysad.crowd(table, recipe=r).tracks["alarm"].to_numpy().mean() for r in RECIPES]
        row(name, *(cell for share in shares for cell in ("", "", share)))


if __name__ == "__main__":
    main()
