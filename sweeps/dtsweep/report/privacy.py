"""Keeping out of a report what its author would not want to mail with it."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

from dtsweep.analysis.tables import Results
from dtsweep.store.records import Cell
from dtsweep.store.redaction import Withholding, each_text


def without_home(text: str) -> str:
    """Paths within this folder become relative, and any home folder becomes `~`."""
    here, home = (re.escape(str(each)) for each in (Path.cwd(), Path.home()))
    start = r"(?<![\w/.~+-])"
    text = re.sub(rf"{start}{here}/", "", text)
    return re.sub(rf"{start}(?:{home}|/(?:home|Users)/[\w.@-]+|/root)(?![\w.-])", "~", text)


def for_sharing(results: Results) -> Results:
    """The results without home folders, or any text that is withheld."""
    withholding = Withholding.of(results.sweep, results.store)
    sweep = withholding.applied(results.sweep)
    words = shlex.split(sweep.command)
    if len(words) > 2 and Path(without_home(words[2])).is_absolute():
        words[2] = Path(words[2]).name
    cells = tuple(map(_for_showing, sweep.cells, results.sweep.cells))
    command, spec = shlex.join(map(without_home, words)), each_text(sweep.spec, without_home)
    return results.retold(
        replace(sweep, command=command, spec=spec, cells=cells), withholding.applied
    )


def _for_showing(public: Cell, whole: Cell) -> Cell:
    """Its tests keep their problem's settings, which are never shown, to draw their examples."""
    settings = replace(public.settings, own=each_text(public.settings.own, without_home))
    return replace(whole, settings=settings)
