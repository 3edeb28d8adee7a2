"""Writing to the terminal. Results go to standard output, and all else to standard error."""

import json
import logging
import os
import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from contextlib import nullcontext, redirect_stderr
from pathlib import Path

from rich import box
from rich.console import Console, ConsoleOptions, RenderableType
from rich.segment import Segment
from rich.table import Table

from dtsweep.text.captured_output import is_captured

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
"""The control characters, which a terminal would obey in place of showing them."""


class _Console(Console):
    def render(
        self, renderable: RenderableType, options: ConsoleOptions | None = None
    ) -> Iterable[Segment]:
        """Strip control characters from all that is printed, except from rich's own codes."""
        for segment in super().render(renderable, options):
            text = segment.text if segment.control else _CONTROL.sub("", segment.text)
            yield segment._replace(text=text)

    def on_broken_pipe(self) -> None:
        """Discard further output and carry on, when a reader such as `head` closes the pipe."""
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


def _console(*, stderr: bool) -> Console:
    # Names are the user's text, and never markup. Only a terminal has a width to keep to.
    console = _Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)
    if not console.is_terminal:
        console.width = 200
    return console


out, err = _console(stderr=False), _console(stderr=True)


class WarningHandler(logging.Handler):
    """Shows each of the package's warnings once."""

    def __init__(self) -> None:
        super().__init__()
        self._shown: set[str] = set()
        self._real_stderr = sys.stderr

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._shown:
            self._shown.add(message)
            with redirect_stderr(self._real_stderr) if is_captured() else nullcontext():
                err.print(f"Warning: {message}", style="yellow")


def print_plain(text: str) -> None:
    """Print text for programs to read. It is unchanged, unless it goes to a terminal."""
    try:
        print(_CONTROL.sub("", text) if sys.stdout.isatty() else text, end="", flush=True)
    except BrokenPipeError:
        out.on_broken_pipe()


def print_json(content: object, *, compact: bool = False) -> None:
    print_plain(json.dumps(content, separators=(",", ":") if compact else None) + "\n")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    out.print(make_table(headings, rows), soft_wrap=False)


def make_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    """Make a table, in which a heading that starts with ">" aligns its column to the right."""
    table = Table(box=box.SIMPLE_HEAD, show_header=bool(headings), show_edge=False, pad_edge=False)
    for heading in headings:
        right = heading.startswith(">")
        table.add_column(heading.lstrip(">"), justify="right" if right else "left", overflow="fold")
    for row in rows:
        table.add_row(*("" if value is None else str(value) for value in row))
    return table


def short_path(path: Path) -> Path:
    """Return the path relative to the working folder, if it lies inside it."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def how_to_resume() -> str:
    return f"The work so far is kept. To go on, run:\n  dtsweep {shlex.join(sys.argv[1:])}"
