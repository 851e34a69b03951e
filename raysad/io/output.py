"""Output that appears whole or not at all, and never costs the user an earlier file."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
from pyarrow import fs

from raysad.errors import RaysadError
from raysad.io.files import File, PathLike

STAGE_PREFIX = ".raysad-partial-"


@dataclass(frozen=True)
class Layout:
    """What one kind of output folder holds."""

    marker: str
    """The file that vouches for the rest: the last to arrive, and the first to go."""
    others: tuple[str, ...]

    def owns(self, below: str) -> bool:
        return below.partition("/")[0] in (self.marker, *self.others)


@contextmanager
def staged_folder(out: PathLike | None, layout: Layout, overwrite: bool) -> Iterator[Path | None]:
    """A scratch folder whose content becomes `out` if the block succeeds. None if `out` is."""
    if out is None:
        yield None
        return
    target = File.at(out)
    _earlier_output(target, layout, overwrite)
    with _scratch(target) as scratch:
        stage = scratch / "new"
        stage.mkdir()
        yield stage
        earlier = _earlier_output(target, layout, overwrite)
        if target.is_local and not target.exists():
            stage.rename(target.path)
        else:
            _swap(stage, target, earlier, layout.marker)


@contextmanager
def staged_file(out: PathLike, overwrite: bool) -> Iterator[Path]:
    target = File.at(out)
    if target.is_folder():
        raise RaysadError(f"{target} is a folder. Name a file to write.")
    if target.exists() and not overwrite:
        raise RaysadError(f"{target} exists. Pass --overwrite to replace it.")
    with _scratch(target) as scratch:
        stage = scratch / target.name
        yield stage
        if target.is_local:
            stage.replace(target.path)
        else:
            fs.copy_files(str(stage), target.path, destination_filesystem=target.system)


@contextmanager
def _scratch(target: File) -> Iterator[Path]:
    """On the target's own disk, so that publishing is a rename."""
    try:
        home = None
        if target.is_local:
            home = target.path if target.is_folder() else os.path.dirname(target.path)
            os.makedirs(home, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=STAGE_PREFIX, dir=home) as scratch:
            yield Path(scratch)
    except OSError as error:
        raise RaysadError(f"{target} cannot be written: {error.strerror or error}.") from error


def _below(folder: File) -> list[str]:
    return [file.path[len(folder.path) + 1 :] for file in folder.files()]


def _earlier_output(target: File, layout: Layout, overwrite: bool) -> list[str]:
    """The files that writing here would replace, once it is clear that it may."""
    if not target.exists():
        return []
    if not target.is_folder():
        raise RaysadError(f"{target} is a file. Name a folder to write.")
    present = _below(target)
    if present and not overwrite:
        raise RaysadError(f"{target} is not empty. Name another folder, or pass --overwrite.")
    earlier = [name for name in present if layout.owns(name)]
    if earlier and layout.marker not in earlier:
        raise RaysadError(
            f"{target} holds a '{earlier[0]}' that raysad did not write. Name another folder."
        )
    return earlier


def _swap(stage: Path, target: File, earlier: list[str], marker: str) -> None:
    """Replace the files in a folder that may hold the user's too. Undone if it fails half-way."""
    system, names = target.system, _below(File.at(stage))
    holding = stage.parent.as_posix() if target.is_local else f"{target.path}/{stage.parent.name}"
    moves = [
        (f"{target.path}/{n}", f"{holding}/old/{n}") for n in sorted(earlier, key=marker.__ne__)
    ]
    moves += [
        (f"{holding}/new/{n}", f"{target.path}/{n}") for n in sorted(names, key=marker.__eq__)
    ]
    done: list[tuple[str, str]] = []
    try:
        if not target.is_local:
            for name in names:
                File(system, f"{holding}/new/{name}", name).write((stage / name).read_bytes())
        for source, destination in moves:
            if target.is_local:
                os.makedirs(os.path.dirname(destination), exist_ok=True)
            system.move(source, destination)
            done.append((source, destination))
    except BaseException:
        for source, destination in reversed(done):
            system.move(destination, source)
        raise
    with suppress(OSError, pa.ArrowException):
        system.delete_dir(holding)
