"""The JSON file that describes a stored folder and says which format it is in."""

import json
from pathlib import Path
from typing import Any

from raysad import __version__
from raysad.errors import RaysadError
from raysad.io.files import File


def write_description(path: Path, format_version: int, content: dict[str, Any]) -> None:
    stamped = {"format_version": format_version, "raysad_version": __version__} | content
    path.write_text(json.dumps(stamped, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def read_description(folder: File, name: str, format_version: int, kind: str) -> dict[str, Any]:
    file = folder / name
    if not folder.exists():
        raise RaysadError(f"{folder} does not exist.")
    if not folder.is_folder() or not file.exists():
        raise RaysadError(f"{folder} is not a {kind} folder: it has no {name}.")
    with file.reading("JSON"):
        content = json.loads(file.bytes())
    found = content.get("format_version") if isinstance(content, dict) else None
    if not isinstance(found, int) or found < 1:
        raise RaysadError(f"{file} is damaged: it has no format_version.")
    if found > format_version:
        raise RaysadError(
            f"{folder} is in format {found}, from a newer raysad; this one reads up to "
            f"{format_version}. Upgrade raysad."
        )
    return content
