"""Which of a folder's files hold the input, and in which format."""

from collections import defaultdict

from raysad.errors import RaysadError, some_of
from raysad.io.files import File
from raysad.io.formats import FORMATS, headed
from raysad.io.formats.reading import Kind, Reading, first_numbers

DATA_SUFFIXES = (".csv", ".json", ".parquet", ".tsv", ".txt")
VIDEO_SUFFIXES = (
    ".avi",
    ".flv",
    ".m4v",
    ".mkv",
    ".mov",
    ".mp4",
    ".mpeg",
    ".mpg",
    ".ts",
    ".webm",
    ".wmv",
)
MAX_FILE_BYTES = 8 * 2**30


def detect(
    root: File, kinds: tuple[Kind, ...], format: str | None, reading: Reading
) -> tuple[Kind, dict[str, list[File]]]:
    """The first of `kinds` that `root` holds, and its files by format."""
    if format is not None and format not in FORMATS:
        raise RaysadError(f"Unknown format '{format}'. Choose from {', '.join(FORMATS)}.")
    files = root.files()
    alone = files == [root] and root.suffix not in (*VIDEO_SUFFIXES, ".npy")
    candidates = [file for file in files if file.size and (alone or file.suffix in DATA_SUFFIXES)]
    if large := [file for file in candidates if file.size > MAX_FILE_BYTES]:
        raise RaysadError(f"{large[0]} is over {MAX_FILE_BYTES >> 30} GiB. Split it by clip.")
    found = _by_format(candidates, format) or _best_guess(candidates, kinds)
    kind = next((kind for kind in kinds if any(FORMATS[name].kind == kind for name in found)), None)
    if kind is None:
        raise _nothing_to_read(root, files, found, kinds[0])
    found = {name: group for name, group in found.items() if FORMATS[name].kind == kind}
    used = {file.path for group in found.values() for file in group}
    if skipped := [file for file in candidates if file.path not in used and file.opening.strip()]:
        reading.notes.append(f"Skipped, as they hold no {kind}: {some_of(skipped)}.")
    return kind, found


def _by_format(files: list[File], format: str | None) -> dict[str, list[File]]:
    if format not in (None, "table"):
        fitting = [file for file in files if FORMATS[format].fits(file)]
        return {format: fitting or files} if files else {}
    found, morais_folders = defaultdict(list), set()
    for file in files:
        folder = file.path.rpartition("/")[0]
        # One file speaks for a clip's thousands, and a damaged one among them is then an error.
        if folder in morais_folders and file.stem.isdecimal():
            found["morais"].append(file)
            continue
        names = [name for name, each in FORMATS.items() if each.fits(file)]
        if len(names) > 1:
            raise RaysadError(f"{file} could be {' or '.join(names)}. Say which with --format.")
        if names == ["morais"] or (
            not names and file.stem.isdecimal() and "," in first_numbers(file)
        ):
            morais_folders.add(folder)
            names = ["morais"]
        if names:
            found[names[0]].append(file)
    return found


def _best_guess(files: list[File], kinds: tuple[Kind, ...]) -> dict[str, list[File]]:
    """Where no format fits, the nearest one's reader can say what is wrong."""
    if not files or files[0].suffix == ".json":
        return {}
    if first_numbers(files[0]):
        return {"morais": files[:1]} if kinds[0] == "poses" else {}
    kind = headed.likely_kind(headed.names_in(files[0]), kinds)
    return {"table" if kind == "poses" else "track-table": files[:1]}


def _nothing_to_read(
    root: File, files: list[File], found: dict[str, list[File]], kind: Kind
) -> RaysadError:
    suffixes = {file.suffix for file in files}
    if found:
        return RaysadError(
            f"{root} holds tracks ({some_of(found)}), not poses. `raysad crowd` takes them."
        )
    if suffixes & {*VIDEO_SUFFIXES}:
        return RaysadError(
            f"{root} is video, and this command takes poses. "
            "docs/poses-from-video.md shows how to get them."
        )
    if ".npy" in suffixes:
        return RaysadError(
            f"{root} holds labels, not poses. Poses are in "
            "trajectories/<camera>/<clip>/<track>.csv, beside the label folder."
        )
    return RaysadError(f"{root} holds no {kind}. docs/inputs.md lists the files that raysad reads.")
