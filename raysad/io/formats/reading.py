"""What readers are given, and what they give."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from raysad.io.files import File

Kind = Literal["poses", "tracks"]
_NUMBER_ROW = re.compile(
    r"\s*((?:[\d.e+\-]+|nan)(?:[ \t,]+(?:[\d.e+\-]+|nan))+)[ \t,]*(\r|\n|\Z)", re.I
)


class Part(NamedTuple):
    source: str
    """What to call it in a message."""
    clip: str
    """For rows that name none."""
    table: pa.Table


@dataclass
class Reading:
    """One input: what the user said of it, and what reading changed or set aside."""

    root: File | None = None
    frame_size: tuple[int, int] | None = None
    left_out: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    def count(self, cause: str, which: np.ndarray) -> None:
        if which.any():
            self.left_out[cause] += int(which.sum())

    def clips(
        self, files: list[File], names: list[str] | None = None
    ) -> Iterator[tuple[File, str]]:
        """Each file with its clip's name: its stem, with its folders where stems repeat."""
        names = names or [file.stem for file in files]
        below = [file.path[len(self.root.path) + 1 :] if self.root else file.name for file in files]
        with_folders = [
            path.removesuffix(f.name) + name
            for path, f, name in zip(below, files, names, strict=True)
        ]
        counts, longer = Counter(names), Counter(with_folders)
        for file, name, foldered, path in zip(files, names, with_folders, below, strict=True):
            yield file, name if counts[name] == 1 else foldered if longer[foldered] == 1 else path


def first_numbers(file: File) -> str:
    """The file's first row if it holds only numbers, else ''."""
    match = _NUMBER_ROW.match(file.opening)
    return match[1] if match else ""
