"""Keeping out of a report what its author would not want to mail with it."""

import re
import shlex
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from dtsweep.analysis.tables import Results
from dtsweep.store.records import Sweep

WITHHELD = "WITHHELD"


def without_home(text: str) -> str:
    """Paths within this folder become relative, and any home folder becomes `~`."""
    here, home = (re.escape(str(each)) for each in (Path.cwd(), Path.home()))
    start = r"(?<![\w/.~+-])"
    text = re.sub(rf"{start}{here}/", "", text)
    return re.sub(rf"{start}(?:{home}|/(?:home|Users)/[\w.@-]+|/root)(?![\w.-])", "~", text)


def for_sharing(results: Results) -> Results:
    """The results without home folders, or text that `--set` gave a user's class: it may be a key.

    Text that differs between cells stays, since it tells them apart.
    """
    sweep = results.sweep
    words, varied = shlex.split(sweep.command), sweep.varied()
    given = [word for flag, word in pairwise(words) if flag == "--set"]
    secrets = {
        name: value
        for cell in sweep.cells
        for name, value in cell.settings.own
        if isinstance(value, str) and value and name not in varied
        if any(name in each and value in each for each in given)
    }

    def shown(text: str) -> str:
        for value in secrets.values():
            text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", WITHHELD, text)
        return without_home(text)

    if len(words) > 2 and Path(without_home(words[2])).is_absolute():
        words[2] = Path(words[2]).name
    cells = tuple(
        replace(c, settings=replace(c.settings, own=_mapped(c.settings.own, shown)))
        for c in sweep.cells
    )
    public: Sweep = replace(
        sweep,
        command=shlex.join(map(shown, words)),
        spec=_mapped(sweep.spec, shown),
        cells=cells,
    )
    return results.retold(public)


def _mapped(content: Any, change: Callable[[str], str]) -> Any:
    match content:
        case str():
            return change(content)
        case dict():
            return {key: _mapped(value, change) for key, value in content.items()}
        case list() | tuple():
            return type(content)(_mapped(each, change) for each in content)
    return content
