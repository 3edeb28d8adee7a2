"""A label from a spec's `report` section, which may have maths between dollar signs."""

import re
from collections.abc import Mapping
from functools import cache

_MATHS = re.compile(r"(?<!\\)\$(.+?)(?<!\\)\$")


def split_maths(label: str) -> list[tuple[str, bool]]:
    """Split a label into pieces of text and of maths, and say of each whether it is maths."""
    pieces = enumerate(_MATHS.split(label))
    return [(text, True) if n % 2 else (text.replace("\\$", "$"), False) for n, text in pieces]


@cache
def as_plain_text(label: str) -> str:
    """Convert a label for the terminal and the page, so that `$\\alpha$` is the Greek letter."""
    from pylatexenc.latex2text import LatexNodes2Text

    convert = LatexNodes2Text().latex_to_text
    return "".join(convert(f"${text}$") if maths else text for text, maths in split_maths(label))


def checked_label(label: str) -> str:
    if not label.strip() or not label.isprintable():
        raise ValueError("is empty or has a control character. Put maths in single quotes.")
    for text, maths in split_maths(label):
        if maths:
            from matplotlib.mathtext import MathTextParser

            try:
                MathTextParser("path").parse(f"${text}$")
            except ValueError as error:
                cause = str(error).splitlines()[-1].partition(": ")[2].partition(", found")[0]
                raise ValueError(f"has maths that cannot be drawn: {cause}. Correct it.") from None
    return label


def restored(text: str, labels: Mapping[str, str]) -> str:
    """Put the maths of labels back into a text, and escape every other dollar sign.

    `labels` has each label as it was written, by its plain text. A label may span two lines.
    """
    longest_first = sorted(labels, key=len, reverse=True)
    either = "|".join(r"\s+".join(map(re.escape, plain.split())) for plain in longest_first)
    written = {"".join(plain.split()): label for plain, label in labels.items()}
    pattern = rf"(?<!\w)({either})(?!\w)|\$" if labels else r"\$"
    return re.sub(pattern, lambda match: written.get("".join(match[0].split()), r"\$"), text)
