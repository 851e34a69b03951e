import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from sklearn.cluster import MeanShift

import raysad
from raysad import synthetic
from raysad.crowds import entropy, meanshift
from raysad.crowds.paths import Tracks, describe
from raysad.crowds.scene import Scene
from raysad.io.inputs import read_tracks

RECIPES = ["default", "paper"]


def lines(*tracks):
    """Each track as its frames and its points."""
    return pa.concat_tables(
        pa.table(
            {
                "track": [str(n)] * len(frames),
                "frame": frames,
                "x": np.real(points) * 1.0,
                "y": np.imag(points) * 1.0,
            }
        )
        for n, (frames, points) in enumerate(tracks)
    )


def scene_of(*tracks):
    paths = describe(Tracks.of(read_tracks(lines(*tracks))), step=1)
    everyone = np.arange(len(paths))
    return Scene(paths, everyone, everyone, extent=10, pace=1)


def flagged(results):
    return {row["track"]: row["reason"] for row in results.tracks.to_pylist() if row["alarm"]}


def test_each_odd_path_is_flagged_for_its_own_reason():
    assert flagged(raysad.crowd(synthetic.crowd("plaza"))) == {
        "wrong_way": "against_flow",
        "runner": "too_fast",
        "weaver": "erratic",
        "short_cut": "off_route",
    }


def test_a_calm_scene_flags_next_to_nothing():
    assert len(flagged(raysad.crowd(synthetic.crowd("calm", 600, odd=False)))) < 6


@pytest.mark.parametrize("recipe", RECIPES)
def test_scores_depend_on_neither_unit_nor_origin_nor_row_order(recipe):
    pixels = synthetic.crowd("plaza", 90)
    metres = pixels.drop_columns(["x", "y"])
    for axis in "xy":
        metres = metres.append_column(axis, [pixels[axis].to_numpy() / 64 + 4096])
    one, other = (
        raysad.crowd(table, recipe=recipe).tracks.sort_by("track")
        for table in (pixels, metres.take(np.arange(len(metres))[::-1]))
    )
    np.testing.assert_allclose(one["raw_score"], other["raw_score"], atol=0.02)


def test_clips_are_scenes_of_their_own_unless_pooled():
    stream = synthetic.crowd("east", 300, odd=False)
    back = synthetic.crowd("west", 6, odd=False, seed=1)
    back = back.set_column(2, "frame", pc.subtract(10_000, back["frame"]))
    both = pa.concat_tables([stream, back.filter(pc.field("track") == "walker-0")])
    apart, pooled = raysad.crowd(both), raysad.crowd(both, one_scene=True)
    assert apart.summary["not_scored"] == {"tracks in scenes of under 5": 1}
    assert pooled.tracks[:1].select(["clip", "reason"]).to_pylist() == [
        {"clip": "west", "reason": "against_flow"}
    ]


TIME = np.arange(10)
DEGENERATE = {
    "identical": [(TIME, TIME)] * 9,
    "standing still": [(TIME, 0 * TIME + 3)] * 9,
    "three values": [(TIME, TIME + 1j * (n % 3)) for n in range(8)],
    "one cluster": [(TIME, TIME + 0.01j * n) for n in range(30)],
    "with short tracks": [(TIME, TIME + 1j * n) for n in range(6)]
    + [(TIME[:n], TIME[:n]) for n in (1, 2, 3)],
}


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("case", DEGENERATE)
def test_degenerate_scenes_give_sound_results(case, recipe, tmp_path):
    results = raysad.crowd(lines(*DEGENERATE[case]), tmp_path / "out", recipe=recipe)
    scores = results.tracks["score"].to_numpy()
    assert ((scores > 0) & (scores < 1)).all()
    assert recipe == "paper" or not flagged(results)
    assert len(scores) + sum(results.summary["not_scored"].values()) == len(DEGENERATE[case])


@pytest.mark.parametrize("tracks", [[(TIME, TIME)] * 3, [(TIME[:1], TIME[:1])] * 20])
def test_too_little_to_compare_is_an_error(tracks):
    with pytest.raises(raysad.RaysadError, match="no scene with 5 tracks of 4 points"):
        raysad.crowd(lines(*tracks))


def test_density_counts_those_near_at_the_same_time():
    # Radii are 1.5, 3 and 6. The last takes the same path, later.
    scene = scene_of((TIME, TIME), (TIME, TIME + 1j), (TIME + 5, TIME + 5 + 4j), (TIME + 50, TIME))
    assert entropy.density(scene, np.arange(4)).tolist() == [
        [1, 1, 2],
        [1, 1, 2],
        [0, 0, 2],
        [0, 0, 0],
    ]


def test_shape_is_the_cubic_in_legendres_basis_however_late_the_frames():
    t = np.linspace(-1, 1, 16)
    scene = scene_of((np.arange(16) + 90_000_000, 2 + 3 * t + 1j * (5 * t**3 - 3 * t) / 2))
    vectors = entropy.describe(scene, slice(0, 1)).vectors
    np.testing.assert_allclose(vectors["shape"], [[2, 0, 3, 0, 0, 0, 0, 1]], atol=1e-6)
    np.testing.assert_allclose(vectors["position"], [[2, 0]], atol=1e-6)
    assert vectors["spread"][0, 0] == pytest.approx(3 * t.std())


def test_entropy_is_highest_midway_between_modes():
    found = entropy.entropy(np.array([[0.0], [1], [2]]), np.array([[0.0], [4]]))
    assert found.tolist() == pytest.approx(
        [0, -(0.25 * math.log2(0.25) + 0.75 * math.log2(0.75)), 1]
    )


def test_the_paper_flags_on_three_votes_of_four():
    tracks = raysad.crowd(synthetic.crowd("plaza"), recipe="paper").tracks
    votes = sum(tracks[f"{name}_vote"].to_numpy().astype(int) for name in entropy.FEATURES)
    assert tracks["alarm"].to_pylist() == (votes >= 3).tolist()
    assert {*votes} >= {0, 1, 2, 3}


BLOBS = np.random.default_rng(0).normal(size=(300, 3)) + np.repeat(
    [[0, 0, 0], [9, 0, 0], [0, 9, 9]], 100, axis=0
)


def test_flat_mean_shift_finds_scikit_learns_modes():
    modes = meanshift.merge(*meanshift.shift(BLOBS, BLOBS, 1.2, "flat"), 1.2)
    np.testing.assert_allclose(
        modes, MeanShift(bandwidth=1.2).fit(BLOBS).cluster_centers_, atol=1e-3
    )


def test_gaussian_mean_shift_finds_the_blobs():
    modes = meanshift.merge(
        *meanshift.shift(BLOBS, meanshift.bin_seeds(BLOBS, 3), 3, "gaussian"), 3
    )
    assert sorted(modes.round().tolist()) == [[0, 0, 0], [0, 9, 9], [9, 0, 0]]


def test_evaluation_by_track(tmp_path):
    rows = [
        "Track;Anomalous",
        "runner;1",
        "weaver;1",
        "walker-0;1",
        "gone;1",
        *(f"walker-{n};0" for n in (1, 2, 3)),
    ]
    (tmp_path / "labels.csv").write_text("\n".join([*rows, "wrong_way;0"]))
    raysad.crowd(synthetic.crowd("plaza"), tmp_path / "out")
    found = raysad.evaluate(tmp_path / "out", tmp_path / "labels.csv")
    assert [found[name] for name in ("precision", "recall", "f_score", "accuracy")] == [
        2 / 3,
        2 / 4,
        4 / 7,
        5 / 8,
    ]
    assert (found["tracks_without_results"], found["tracks_without_labels"]) == (1, 297)
