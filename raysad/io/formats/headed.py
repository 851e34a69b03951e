"""The pose table and the track table."""

from collections.abc import Collection, Iterator

from raysad.io.files import File
from raysad.io.formats.reading import Kind, Part, Reading, first_numbers
from raysad.io.tables import column_names, read_by_clip
from raysad.skeleton import CONFIDENCE_COLUMNS, COORDINATE_COLUMNS

COLUMNS = frozenset(
    ("clip", "camera", "track", "frame", "x", "y", *COORDINATE_COLUMNS, *CONFIDENCE_COLUMNS)
)


def names_in(file: File) -> set[str]:
    return (
        set() if file.suffix == ".json" or first_numbers(file) else {*column_names(file, COLUMNS)}
    )


def fits_poses(file: File) -> bool:
    return not names_in(file).isdisjoint(COORDINATE_COLUMNS)


def fits_tracks(file: File) -> bool:
    names = names_in(file)
    return {"x", "y"} <= names and names.isdisjoint(COORDINATE_COLUMNS)


def likely_kind(names: Collection[str], kinds: tuple[Kind, ...]) -> Kind:
    """What a table with these columns was meant to be, even if it lacks some."""
    if not {*names}.isdisjoint(COORDINATE_COLUMNS):
        return "poses"
    return "tracks" if "tracks" in kinds and not {*names}.isdisjoint(("x", "y")) else kinds[0]


def read(files: list[File], reading: Reading) -> Iterator[Part]:
    for file, clip in reading.clips(files):
        for table in read_by_clip(file, COLUMNS):
            yield Part(str(file), clip, table)
