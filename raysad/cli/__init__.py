"""The command line: it parses, calls the function of the same name, and prints."""

import logging
import signal
import sys

from raysad.cli.commands import app
from raysad.errors import RaysadError
from raysad.progress import log


class _Stderr(logging.Handler):
    """Looks the stream up each time, because a progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr)


def main() -> None:
    log.handlers, log.propagate = [_Stderr()], False
    log.setLevel(logging.INFO)
    # Unwind as on Ctrl-C, so that Ray stops and no partial output stays.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="raysad")
    except RaysadError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
