"""The headerless track files of trackers and pedestrian data sets."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from raysad.errors import RaysadError
from raysad.io.files import File
from raysad.io.formats.reading import Part, Reading, first_numbers

_SDD_ROW = re.compile(r'\s*(-?[\d.]+[ \t]+){9}"')


def _cells(file: File) -> list[str]:
    return first_numbers(file).replace(",", " ").split()


def _is_zero(cell: str) -> bool:
    return not cell.lower().partition("e")[0].strip("+-0.")


def _rows(file: File, name: str, columns: int) -> np.ndarray:
    with file.reading(name):
        lines = file.text().replace(",", " ").splitlines()
        return np.loadtxt(lines, usecols=range(columns), ndmin=2).T


def _part(file: File, clip: str, *columns: np.ndarray) -> Part:
    return Part(str(file), clip, pa.table(list(columns), names=["track", "frame", "x", "y"]))


def fits_mot(file: File) -> bool:
    cells = _cells(file)
    # Without commas, only obsmat's height above the ground, always 0, tells the two apart.
    return 6 <= len(cells) <= 10 and not (fits_obsmat(file) and _is_zero(cells[3]))


def read_mot(files: list[File], reading: Reading) -> Iterator[Part]:
    for file, clip in reading.clips(files):
        frame, track, left, top, width, height, *rest = _rows(
            file, "MOT", min(7, max(6, len(_cells(file))))
        )
        # Ground truth flags rows with 0 or 1; a tracker writes its confidence there.
        flags = rest[0] if rest and {*np.unique(rest[0])} == {0, 1} else np.ones(len(frame))
        reading.count("rows marked to be ignored", flags == 0)
        reading.count("rows with no track", (flags != 0) & (track < 0))
        if (track < 0).all():
            raise RaysadError(f"{file} holds detections with no identities. Run a tracker on it.")
        keep, first = (flags != 0) & (track >= 0), min(1, max(0, frame.min()))
        columns = (track, frame - first, left + width / 2, top + height)
        yield _part(file, clip, *(column[keep] for column in columns))


def fits_trajnet(file: File) -> bool:
    return len(_cells(file)) == 4 and "," not in first_numbers(file)


def read_trajnet(files: list[File], reading: Reading) -> Iterator[Part]:
    for file, clip in reading.clips(files):
        frame, track, x, y = _rows(file, "TrajNet", 4)
        yield _part(file, clip, track, frame, x, y)


def fits_obsmat(file: File) -> bool:
    cells = _cells(file)
    return len(cells) == 8 and "," not in first_numbers(file) and _is_zero(cells[6])


def read_obsmat(files: list[File], reading: Reading) -> Iterator[Part]:
    for file, clip in reading.clips(files):
        frame, track, x, _, y = _rows(file, "obsmat", 5)
        yield _part(file, clip, track, frame, x, y)


def fits_sdd(file: File) -> bool:
    return _SDD_ROW.match(file.opening) is not None


def read_sdd(files: list[File], reading: Reading) -> Iterator[Part]:
    for file, clip in reading.clips(files):
        track, left, top, right, bottom, frame, lost = _rows(file, "Stanford Drone", 7)
        reading.count("rows marked as lost", lost != 0)
        # Seen from above, so the point is the box's centre.
        columns = (track, frame, (left + right) / 2, (top + bottom) / 2)
        yield _part(file, clip, *(column[lost == 0] for column in columns))
