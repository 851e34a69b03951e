"""Options that several commands share, and their way into the Python functions."""

import re
from typing import Annotated, Any

from typer import Argument, Option

from raysad.errors import RaysadError

_SETTINGS, _WHERE, _INPUT = "Settings", "Where it runs", "What the input does not say"

Poses = Annotated[
    str, Argument(metavar="POSES", help="A pose file or a folder of them; a path or a URI.")
]
Model = Annotated[str, Argument(metavar="MODEL", help="A model folder.")]
Results = Annotated[str, Argument(metavar="RESULTS", help="A results folder.")]
Out = Annotated[str, Option(metavar="DIR", help="The folder to write.")]
Resume = Annotated[bool, Option("--resume", help="Go on with an interrupted run.")]
Protocol = Annotated[str | None, Option(metavar="hr-avenue", help="A benchmark's frame mask.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace earlier output.")]

Recipe = Annotated[
    str | None,
    Option(
        metavar="default|paper", help="`paper` is the published method.", rich_help_panel=_SETTINGS
    ),
]
Config = Annotated[
    str | None, Option(metavar="FILE", help="Settings, in YAML or JSON.", rich_help_panel=_SETTINGS)
]
Set = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="One setting; may be repeated.",
        rich_help_panel=_SETTINGS,
    ),
]
Seed = Annotated[int | None, Option(metavar="N", help="0 unless told.", rich_help_panel=_SETTINGS)]
Rate = Annotated[
    float | None,
    Option(
        metavar="N",
        help="False events to allow a camera-hour; 5 for a new model.",
        rich_help_panel=_SETTINGS,
    ),
]

Address = Annotated[
    str | None,
    Option(help="A Ray cluster. Else RAY_ADDRESS, else this machine.", rich_help_panel=_WHERE),
]
Workers = Annotated[int | None, Option(metavar="N", help="Ray workers.", rich_help_panel=_WHERE)]
Gpu = Annotated[bool, Option("--gpu", help="Give each worker a GPU.", rich_help_panel=_WHERE)]

Format = Annotated[
    str | None,
    Option(metavar="NAME", help="Where the files do not settle it.", rich_help_panel=_INPUT),
]
Fps = Annotated[
    float | None,
    Option(metavar="N", help="Frames a second; 25 unless told.", rich_help_panel=_INPUT),
]
FrameSize = Annotated[
    str | None, Option(metavar="WxH", help="The picture's size in pixels.", rich_help_panel=_INPUT)
]


def parsed(options: dict[str, Any]) -> dict[str, Any]:
    """A command's parameters, as its Python function takes them."""
    from raysad.io.settings import parse_assignments

    arguments = dict(options)
    if "settings" in arguments:
        arguments["settings"] = parse_assignments(arguments["settings"] or [])
    if size := arguments.get("frame_size"):
        match = re.fullmatch(r"\s*([1-9]\d*)\s*[x×,*]\s*([1-9]\d*)\s*", size.lower())
        if not match:
            raise RaysadError(f"--frame-size takes WIDTHxHEIGHT, such as 1920x1080, not '{size}'.")
        arguments["frame_size"] = (int(match[1]), int(match[2]))
    return arguments
