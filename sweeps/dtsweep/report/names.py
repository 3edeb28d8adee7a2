"""Fitting long names into figures."""

import os
import re
import textwrap
from collections.abc import Iterable

LEAST_DROPPED = 8
"""Fewer shared characters than this help a reader more than their room does."""


def shortened(labels: Iterable[str], width: int) -> dict[str, str]:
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
    return textwrap.fill(label, max(8, width))


def fitted(labels: Iterable[str], width: int) -> dict[str, str]:
    """Each label, shortened and then broken into lines of this many characters."""
    return {label: wrapped(short, width) for label, short in shortened(labels, width).items()}


def lines_in(texts: Iterable[str]) -> int:
    return 1 + max((text.count("\n") for text in texts), default=0)
