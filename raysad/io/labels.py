"""Which frames are anomalous. Only `evaluate` reads these."""

import io

import numpy as np

from raysad.errors import RaysadError
from raysad.io.files import File, PathLike


def read_frame_labels(where: PathLike) -> dict[str, np.ndarray]:
    """For each clip, a truth value for every frame from 0."""
    root = File.at(where)
    masks: dict[str, np.ndarray] = {}
    for file in root.files():
        if file.suffix == ".npy":
            mask = _read_mask(file)
            if not np.array_equal(masks.setdefault(file.stem, mask), mask):
                raise RaysadError(f"{root} holds two different {file.name}. Name one set's folder.")
    if not masks:
        raise RaysadError(f"{root} holds no labels: expected a <clip>.npy for each clip.")
    return masks


def _read_mask(file: File) -> np.ndarray:
    with file.reading("a NumPy array"):
        mask = np.atleast_1d(np.load(io.BytesIO(file.bytes())).squeeze())
    if mask.ndim != 1 or not np.isin(mask, (0, 1)).all():
        raise RaysadError(f"{file} must hold one 0 or 1 for each frame.")
    return mask.astype(bool)
