"""Fitting long names into figures."""

import os
import re
import textwrap
from collections.abc import Iterable, Sequence

LEAST_DROPPED = 8
"""A shared stretch with fewer characters than this is not worth leaving out."""
_ARM = re.compile(r"(?:(?!(?:^| \()\w+=).)*", re.DOTALL)


def shortened(labels: Iterable[str], width: int) -> dict[str, str]:
    """Map each label to one with less of its arm's name, if that is long. Settings stay whole."""
    arm_of = {label: _ARM.match(label)[0] for label in labels}  # type: ignore[index]
    short = _without_shared(arm_of.values(), width)
    return {label: short[arm] + label[len(arm) :] for label, arm in arm_of.items()}


def _without_shared(labels: Iterable[str], width: int) -> dict[str, str]:
    """Leave out what all the labels longer than `width` share, if they then still differ."""
    whole = {label: label for label in labels}
    long = {label: re.findall(r"[^\W_]+|.", label) for label in whole if len(label) > width}
    if len(long) < 2:
        return whole
    shared = set.intersection(*map(set, long.values()))
    start = len(os.path.commonprefix(list(long)))  # noqa: RUF071

    def short(label: str) -> str:
        # A null character masks each character that can go.
        marked = "".join("\0" * len(word) if word in shared else word for word in long[label])
        if start > width:  # The shared start may be one long word.
            marked = "\0" * (start - LEAST_DROPPED) + marked[start - LEAST_DROPPED :]
        for run in reversed(list(re.finditer(f"\0{{{LEAST_DROPPED},}}", marked))):
            begin, end = run.span()
            named = re.search(r"\w{1,20}=$|[^\W_]{1,10}[\W_]$", label[begin:end])  # Such as lr=.
            label = f"{label[:begin]}\u2026{named[0] if named else ''}{label[end:]}"
        return label

    result = whole | {label: short(label) for label in long}
    return result if len(set(result.values())) == len(result) else whole


def wrapped(label: str, width: int) -> str:
    room = width * len(label) / (breadth(label) or 1)
    return textwrap.fill(label, max(min(8, width), int(room), 4), break_on_hyphens=False)


def breadth(text: str) -> float:
    """Return the width of the widest line, in ordinary characters."""
    lines = text.splitlines() or [""]
    return max(len(line) + 0.6 * len(re.findall(r"[MWmw%\u2e80-\uffff]", line)) for line in lines)


def fitted(labels: Iterable[str], width: int) -> dict[str, str]:
    """Shorten each label, and then break it into lines of `width` characters."""
    return {label: wrapped(short, width) for label, short in shortened(labels, width).items()}


def lines_in(texts: Iterable[str]) -> int:
    return 1 + max((text.count("\n") for text in texts), default=0)


def in_order(values: Sequence[str]) -> list[str]:
    """Return the distinct values: by size if they are numbers, and else as they were written."""
    distinct = list(dict.fromkeys(values))
    try:
        return sorted(distinct, key=float)
    except ValueError:
        return distinct
