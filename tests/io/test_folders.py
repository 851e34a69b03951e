import json
import shutil

import pytest

import raysad
from raysad.io.models import write_model
from raysad.io.output import Layout, staged_folder

LAYOUT = Layout("marker", ("data", "stale"))


def contents(folder):
    return {str(p.relative_to(folder)): p.read_text() for p in folder.rglob("*") if p.is_file()}


def publish(out, value, overwrite=False, names=("marker", "data")):
    with staged_folder(out, LAYOUT, overwrite) as stage:
        for name in names:
            (stage / name).write_text(value)
        if value == "fail":
            raise KeyboardInterrupt


def test_output_appears_whole_or_not_at_all(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        publish(tmp_path / "out", "fail")
    assert not [*tmp_path.iterdir()]


def test_earlier_output_survives_a_refusal_and_a_failure(tmp_path):
    publish(tmp_path / "out", "old")
    with pytest.raises(raysad.RaysadError, match="--overwrite"):
        publish(tmp_path / "out", "new")
    with pytest.raises(KeyboardInterrupt):
        publish(tmp_path / "out", "fail", overwrite=True)
    assert contents(tmp_path) == {"out/marker": "old", "out/data": "old"}


def test_overwrite_replaces_only_what_raysad_wrote(tmp_path):
    publish(tmp_path, "old", names=("marker", "data", "stale"))
    (tmp_path / "notes").write_text("mine")
    publish(tmp_path, "new", overwrite=True)
    assert contents(tmp_path) == {"marker": "new", "data": "new", "notes": "mine"}
    (tmp_path / "marker").unlink()
    with pytest.raises(raysad.RaysadError, match="did not write"):
        publish(tmp_path, "newer", overwrite=True)


@pytest.mark.parametrize("which", ["model", "paper_model"])
def test_a_model_saved_moved_and_loaded_scores_the_same(which, request, odd, tmp_path):
    model, poses = request.getfixturevalue(which), odd.poses[:300]
    (tmp_path / "a").mkdir()
    write_model(model, tmp_path / "a")
    moved = (tmp_path / "a").rename(tmp_path / "b")
    assert raysad.score(moved, poses).frames.equals(raysad.score(model, poses).frames)


def edit(change):
    def apply(folder):
        content = json.loads((folder / "model.json").read_text())
        change(content)
        (folder / "model.json").write_text(json.dumps(content))

    return apply


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "model.json").unlink(), "not a model folder"),
        (lambda folder: (folder / "model.json").write_text("{"), "model.json cannot be read"),
        (lambda folder: (folder / "model.safetensors").unlink(), "safetensors cannot be read"),
        (lambda folder: (folder / "model.safetensors").write_text("x"), "safetensors is damaged"),
        (edit(lambda content: content.update(format_version=99)), "newer raysad"),
        (edit(lambda content: content.pop("calibration")), "damaged: calibration"),
        (edit(lambda content: content["settings"]["network"].update(regions=6)), "do not fit"),
    ],
)
def test_a_broken_model_folder(model_folder, odd, tmp_path, damage, message):
    folder = shutil.copytree(model_folder, tmp_path / "model")
    damage(folder)
    with pytest.raises(raysad.RaysadError, match=message):
        raysad.score(folder, odd.poses)
