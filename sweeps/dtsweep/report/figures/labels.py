"""Fitting long names into figures."""

import re
import textwrap
from collections.abc import Iterable, Sequence

_WORD_ENDS = re.compile(r"(\s+|[^\s_]*_)")


def wrapped(label: str, width: int) -> str:
    """Break a label into lines, at spaces and after underscores. Nothing is ever left out."""
    room = width * len(label) / (breadth(label) or 1)
    wrapper = textwrap.TextWrapper(max(min(8, width), int(room), 4), break_on_hyphens=False)
    wrapper.wordsep_simple_re = _WORD_ENDS
    return wrapper.fill(label)


def breadth(text: str) -> float:
    """Return the width of the widest line, in ordinary characters."""
    lines = text.splitlines() or [""]
    return max(len(line) + 0.6 * len(re.findall(r"[MWmw%\u2e80-\uffff]", line)) for line in lines)


def fitted(labels: Iterable[str], width: int) -> dict[str, str]:
    return {label: wrapped(label, width) for label in labels}


def lines_in(texts: Iterable[str]) -> int:
    return 1 + max((text.count("\n") for text in texts), default=0)


def in_order(values: Sequence[str]) -> list[str]:
    """Return the distinct values: by size if they are numbers, and else as they were written."""
    distinct = list(dict.fromkeys(values))
    try:
        return sorted(distinct, key=float)
    except ValueError:
        return distinct
