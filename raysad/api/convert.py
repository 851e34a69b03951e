"""`raysad convert`."""

from contextlib import nullcontext
from pathlib import PurePosixPath

import pyarrow as pa

from raysad.errors import RaysadError
from raysad.footage import Footage
from raysad.io.files import File, PathLike
from raysad.io.inputs import Input, read_footage
from raysad.io.output import staged_file
from raysad.io.results import write_parquet
from raysad.io.tables import write_csv
from raysad.progress import log

WRITERS = {".parquet": write_parquet, ".csv": write_csv}


def convert(
    source: Input,
    out: PathLike | None = None,
    *,
    format: str | None = None,
    fps: float | None = None,
    frame_size: tuple[int, int] | None = None,
    overwrite: bool = False,
) -> pa.Table:
    """Poses or tracks in any format, as the pose table or the track table."""
    suffix = "" if out is None else PurePosixPath(File.at(out).path).suffix.lower()
    if out is not None and suffix not in WRITERS:
        raise RaysadError(f"{File.at(out)} must end in .parquet or .csv.")
    with nullcontext() if out is None else staged_file(out, overwrite) as stage:
        footage = read_footage(source, ("poses", "tracks"), fps, frame_size, format)
        tell_of(footage)
        if stage:
            WRITERS[suffix](footage.table, stage)
    return footage.table


def tell_of(footage: Footage) -> None:
    """For commands that write no summary."""
    for note in footage.notes:
        log.warning(note)
    for cause, count in footage.left_out.items():
        log.warning("Left out %d %s.", count, cause)
