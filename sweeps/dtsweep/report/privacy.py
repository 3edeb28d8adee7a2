"""Keeping out of a report what its author would not want to mail with it."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

from dtsweep.analysis.results import Results
from dtsweep.store.redaction import Withholding, map_strings
from dtsweep.store.sweep_records import Cell


def without_home(text: str) -> str:
    """Make paths within the current folder relative, and write any home folder as `~`."""
    here, home = (re.escape(str(folder)) for folder in (Path.cwd(), Path.home()))
    start = r"(?<![\w/.~+-])"
    text = re.sub(rf"{start}{here}/", "", text)
    return re.sub(rf"{start}(?:{home}|/(?:home|Users)/[\w.@-]+|/root)(?![\w.-])", "~", text)


def for_sharing(results: Results) -> Results:
    """Return the results without home folders, and without text that may be a secret."""
    withholding = Withholding.of(results.sweep, results.store)
    sweep = withholding.applied(results.sweep)
    words = shlex.split(sweep.command)
    if len(words) > 2 and Path(without_home(words[2])).is_absolute():
        words[2] = Path(words[2]).name
    cells = tuple(map(_for_showing, sweep.cells, results.sweep.cells))
    command = shlex.join(map(without_home, words))
    sweep = replace(sweep, command=command, spec=map_strings(sweep.spec, without_home), cells=cells)
    return results.with_redactions(sweep, withholding.applied)


def _for_showing(public: Cell, original: Cell) -> Cell:
    """Keep the original tests, whose settings are never shown but are needed to draw examples."""
    settings = replace(public.settings, own=map_strings(public.settings.own, without_home))
    return replace(original, settings=settings)
