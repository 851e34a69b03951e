"""Mean shift beside scikit-learn's, `raysad crowd` at one and ten times a real scene, and video."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet
from scipy.spatial import KDTree
from sklearn.cluster import MeanShift, get_bin_seeds
from threadpoolctl import threadpool_limits

from benchmarks.common import command, parser, row, seconds
from raysad.crowds import meanshift
from raysad.crowds.paths import Tracks, as_columns, describe
from raysad.footage import Footage
from raysad.io.inputs import read_tracks


def mean_shift(scene: Footage) -> None:
    tracks = Tracks.of(scene)[0:4000]
    points = as_columns(describe(tracks[0:4000], tracks.step()).route[:, ::5])
    bandwidth = meanshift.estimate_bandwidth(points, 0.1)

    def ours(seeds: np.ndarray) -> np.ndarray:
        modes = meanshift.merge(*meanshift.shift(points, seeds, bandwidth, "flat"), bandwidth)
        KDTree(modes).query(points)  # scikit-learn labels the points too
        return modes

    row("Seeds", "scikit-learn, s", "raysad, s", "Ratio", "Modes", "Furthest apart, in bandwidths")
    for name, seeds in (("every point", points), ("bins", get_bin_seeds(points, bandwidth))):
        peer = MeanShift(bandwidth=bandwidth, seeds=seeds)
        theirs = seconds(partial(peer.fit, points), 1)
        own = seconds(partial(ours, seeds))
        modes = ours(seeds)
        apart = KDTree(modes).query(peer.cluster_centers_)[0].max() / bandwidth
        row(name, theirs, own, theirs / own, f"{len(peer.cluster_centers_)}, {len(modes)}", apart)


def ten_times(table: pa.Table) -> pa.Table:
    """Jittered copies at the same moments: ten times as dense, which is harder than as long."""
    random, copies = np.random.default_rng(0), []
    for copy in range(10):
        moved = {axis: table[axis].to_numpy() + random.normal(0, 2, len(table)) for axis in "xy"}
        track = pc.binary_join_element_wise(table["track"], str(copy), "-")
        copies.append(pa.table({"track": track, "frame": table["frame"]} | moved))
    return pa.concat_tables(copies)


def main() -> None:
    data = parser(__doc__).parse_args().data
    scene = read_tracks(data / "tracks/grand-central.csv.gz")
    with threadpool_limits(1):
        mean_shift(scene.where(np.bincount(scene.track_numbers)[scene.track_numbers] > 3))
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        out = ("--out", scratch / "out", "--overwrite")
        parquet.write_table(scene.table, scratch / "1x.parquet")
        parquet.write_table(ten_times(scene.table), scratch / "10x.parquet")
        row("Whole command", "Seconds", "Peak GB")
        for options in (("--recipe", "default"), ("--recipe", "paper"), ("--workers", "2")):
            for size in ("1x", "10x"):
                row(
                    f"Grand Central {size} {' '.join(options)}",
                    *command("crowd", scratch / f"{size}.parquet", *out, *options),
                )
        row("subway-exit.avi, 8.6 s long", *command("crowd", data / "videos/subway-exit.avi", *out))


if __name__ == "__main__":
    main()
