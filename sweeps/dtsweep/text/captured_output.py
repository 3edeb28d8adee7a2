"""Catching what a user's code prints or warns of, where it has no terminal to itself."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout

MOST_LINES = 500


class _Caught(io.TextIOWrapper):
    """Unlike a `StringIO`, it has a `buffer`, as the real streams do."""


def is_captured() -> bool:
    return isinstance(sys.stderr, _Caught)


@contextmanager
def captured() -> Iterator[list[str]]:
    """Afterwards, the list has the lines. A breakpoint would wait for ever, so it is skipped."""
    lines: list[str] = []
    text, hook = _Caught(content := io.BytesIO(), "utf-8", "replace"), sys.breakpointhook
    sys.breakpointhook = lambda *_, **__: print("To stop at breakpoint(), use `run --debug`.")
    try:
        with redirect_stdout(text), redirect_stderr(text):
            yield lines
    finally:
        sys.breakpointhook = hook
        text.flush()
        lines += content.getvalue().decode(errors="replace").splitlines()
        if len(lines) > MOST_LINES:
            lines[MOST_LINES:] = [f"... and {len(lines) - MOST_LINES:,} more lines."]
