"""The one error that means "the request is at fault, not the program"."""

import re
from collections.abc import Iterable


class RaysadError(Exception):
    """A mistake that the user can fix. The message names the file, the cause and the fix."""


def shown(where: str) -> str:
    """A path or a URI, less the parts of a URI that can hold credentials."""
    return re.sub(r"(?<=://)[^/]*@|\?.*", "", where) if "://" in where else where


def some_of(names: Iterable[object], most: int = 5) -> str:
    """List names for a message, cut short when there are many."""
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest
