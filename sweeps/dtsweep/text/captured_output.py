"""Capturing the output and warnings of a user's code when it has no terminal."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout

MAX_LINES = 500


class _Capture(io.TextIOWrapper):
    """Unlike a `StringIO`, this has a `buffer`, as the real standard output does."""


def is_captured() -> bool:
    return isinstance(sys.stderr, _Capture)


@contextmanager
def captured() -> Iterator[list[str]]:
    """Yield a list that gets the lines at the end. A breakpoint would hang, so it is skipped."""
    lines: list[str] = []
    content = io.BytesIO()
    capture = _Capture(content, "utf-8", "replace")
    previous_hook = sys.breakpointhook
    sys.breakpointhook = lambda *_, **__: print("To stop at breakpoint(), use `run --debug`.")
    try:
        with redirect_stdout(capture), redirect_stderr(capture):
            yield lines
    finally:
        sys.breakpointhook = previous_hook
        capture.flush()
        lines += content.getvalue().decode(errors="replace").splitlines()
        if len(lines) > MAX_LINES:
            lines[MAX_LINES:] = [f"... and {len(lines) - MAX_LINES:,} more lines."]
