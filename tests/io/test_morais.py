import numpy as np
import pytest

from raysad.errors import RaysadError
from raysad.io.inputs import read_poses


def write(root, name, frames=(0, 1), columns=34):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    rows = [",".join(map(str, [frame, 0, 0, *range(3, columns + 1)])) for frame in frames]
    (root / name).write_text("\n".join(rows) + "\n")


def keys(footage):
    return sorted(
        {*zip(*footage.table.select(["clip", "camera", "track"]).to_pydict().values(), strict=True)}
    )


@pytest.mark.parametrize("folder", ["01/0014", "00/01_0014", "01-0014"])
@pytest.mark.parametrize("below", ["", "trajectories", "clip"])
def test_a_clip_is_named_like_its_labels_from_any_folder(tmp_path, folder, below):
    write(tmp_path, f"trajectories/{folder}/0007.csv")
    footage = read_poses(tmp_path / below.replace("clip", f"trajectories/{folder}"))
    assert keys(footage) == [("01_0014", "01", "0007")]
    assert np.isnan(footage.keypoints()[:, 0]).all()
    assert footage.keypoints()[1, 16].tolist() == [33, 34]


def test_rows_go_to_their_own_files_and_copies_count_once(tmp_path):
    write(tmp_path, "00/05_012/0001.csv", (3, 4, 5))
    write(tmp_path, "00/05_012/0002.csv", (9,))
    write(tmp_path, "05/012/0001.csv", (3, 4, 5))
    table = read_poses(tmp_path).table
    assert table["track"].to_pylist() == ["0001"] * 3 + ["0002"]
    assert table["frame"].to_pylist() == [3, 4, 5, 9]


@pytest.mark.parametrize(("columns", "message"), [(20, "21 columns in row 1"), (52, "26 joints")])
def test_a_wrong_column_count_names_the_file(tmp_path, columns, message):
    write(tmp_path, "01/0014/0001.csv")
    write(tmp_path, "01/0014/0002.csv", columns=columns)
    with pytest.raises(RaysadError, match=f"0002.csv has .*{message}"):
        read_poses(tmp_path)


def test_test_clips_cannot_slip_into_training(tmp_path):
    write(tmp_path, "training/trajectories/01/01/0001.csv")
    write(tmp_path, "testing/trajectories/01/02/0001.csv")
    with pytest.raises(RaysadError, match="both training/ and testing/"):
        read_poses(tmp_path)


@pytest.mark.parametrize(
    ("name", "message"),
    [("01_0014.npy", "labels, not poses"), ("a.mp4", "is video"), ("a.doc", "no poses")],
)
def test_something_else_where_poses_belong(tmp_path, name, message):
    (tmp_path / name).write_bytes(b"\0\1")
    with pytest.raises(RaysadError, match=message):
        read_poses(tmp_path)
