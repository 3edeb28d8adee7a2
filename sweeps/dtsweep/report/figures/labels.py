"""Fitting long names into figures."""

import os
import re
import textwrap
from collections.abc import Iterable, Sequence

LEAST_DROPPED = 8
"""Fewer shared characters than this help a reader more than their room does."""
_ARM = re.compile(r"(?:(?!(?:^| \()\w+=).)*", re.DOTALL)


def shortened(labels: Iterable[str], width: int) -> dict[str, str]:
    """Each label with less of its arm's name, if that is long. Its settings are kept whole."""
    parts = {label: _ARM.match(label)[0] for label in labels}  # type: ignore[index]
    arms = _without_shared(parts.values(), width)
    return {label: arms[arm] + label[len(arm) :] for label, arm in parts.items()}


def _without_shared(labels: Iterable[str], width: int) -> dict[str, str]:
    """Each label. If any is longer than `width`, what all the long ones share is left out."""
    whole = {label: label for label in labels}
    long = {label: re.findall(r"[^\W_]+|.", label) for label in whole if len(label) > width}
    if len(long) < 2:
        return whole
    shared = set.intersection(*map(set, long.values()))
    start = len(os.path.commonprefix(list(long)))  # noqa: RUF071

    def short(label: str) -> str:
        marked = "".join("\0" * len(word) if word in shared else word for word in long[label])
        if start > width:  # It may be one long word.
            marked = "\0" * (start - LEAST_DROPPED) + marked[start - LEAST_DROPPED :]
        for run in reversed(list(re.finditer(f"\0{{{LEAST_DROPPED},}}", marked))):
            begin, end = run.span()
            named = re.search(r"\w{1,20}=$|[^\W_]{1,10}[\W_]$", label[begin:end])  # Such as lr=.
            label = f"{label[:begin]}\u2026{named[0] if named else ''}{label[end:]}"
        return label

    found = whole | {label: short(label) for label in long}
    return found if len(set(found.values())) == len(found) else whole


def wrapped(label: str, width: int) -> str:
    room = width * len(label) / (breadth(label) or 1)
    return textwrap.fill(label, max(min(8, width), int(room), 4), break_on_hyphens=False)


def breadth(text: str) -> float:
    """That of its widest line, in ordinary characters."""
    lines = text.splitlines() or [""]
    return max(len(line) + 0.6 * len(re.findall(r"[MWmw%\u2e80-\uffff]", line)) for line in lines)


def fitted(labels: Iterable[str], width: int) -> dict[str, str]:
    """Each label, shortened and then broken into lines of this many characters."""
    return {label: wrapped(short, width) for label, short in shortened(labels, width).items()}


def lines_in(texts: Iterable[str]) -> int:
    return 1 + max((text.count("\n") for text in texts), default=0)


def in_order(values: Sequence[str]) -> list[str]:
    """Numbers by size, and all else as it was written."""
    distinct = list(dict.fromkeys(values))
    try:
        return sorted(distinct, key=float)
    except ValueError:
        return distinct
