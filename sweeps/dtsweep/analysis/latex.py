"""Tables as LaTeX that pdflatex builds with booktabs alone, and in which users' text stays text."""

import itertools
import math
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import pandas as pd
from pylatexenc.latexencode import unicode_to_latex

from dtsweep.text.labels import as_plain_text, restored, split_maths

TEXT_WIDTH = 345 / 72.27
"""In inches: that of LaTeX's article."""
GAP, NARROWEST_TEXT = 7, 60
"""In points: between columns, and the least that a column of words is wrapped to."""
LINES_ON_A_PAGE = 44
"""A longer table is split, so that a page can end between its parts."""
STAND_INS = {"mathbb": "mathbf", "boldsymbol": "mathbf", "operatorname": "mathrm"}
"""For a paper that lacks the AMS packages."""
_ESCAPES = (
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"[": "{[}", "*": "{*}", "\n": " ", "\r": " ", "\t": " "}  # After \\, [ and * are arguments.
)
_IN_EVERY_LATEX = re.compile(
    r"[\u0391-\u03c9\u00b0\u00b1\u00b5\u00b7\u00d7\u00d8\u00df\u00e6\u00f8\u0141\u0142"
    r"\u2013\u2014\u2026\u2192\u2212\u221e\u2248\u2264\u2265]|[a-zA-Z][\u0300-\u0308\u030c\u0327]"
)
_PIECE = re.compile(r"[!-~]{0,6}?[\s_/=,-]|[!-~]{1,7}|.", re.DOTALL)
"""A narrow column may break its lines after each."""
_TEXT_IN_MATHS = re.compile(r"\\text\{([^{}]*)\}")
_POINTS = [
    (r"[ .,:;!'()\[\]fijlrtI-]", 3.4),
    (r"[a-ln-vx-z0-9_/]", 4.8),
    (r"[A-LN-VX-Z+=<>w]", 6.7),
]
"""The most that such characters take at 8 points. Any other may take 8.5."""


def as_latex(table: pd.DataFrame, right_aligned: Collection[str] = ()) -> str:
    """A plain tabular."""
    numeric = [*table.select_dtypes("number").columns, *right_aligned]
    rows = [tuple(table.columns), *table.itertuples(index=False, name=None)]
    layout = "".join("r" if name in numeric else "l" for name in table.columns)
    return _tabular(layout, [[_escaped(_shown(value)) for value in row] for row in rows])


def fitted(
    columns: Mapping[str, Sequence[str]],
    numeric: Collection[str],
    labels: Mapping[str, str],
    inches: float,
) -> str:
    """A table in small type, no wider than `inches`. `labels` gives the maths of plain labels.

    Words are wrapped. Columns that still do not fit go in a table below, after the first again.
    """
    room = 72.27 * inches
    whole = {name: max(map(_width, [*name.split(), *own])) for name, own in columns.items()}
    least = {n: w if n in numeric else min(w, NARROWEST_TEXT) for n, w in whole.items()}
    first, *others = columns
    least[first] = min(whole[first], max(least[first], room / 4))
    parts = [[first]]
    for name in others:
        if len(parts[-1]) > 1 and sum(least[n] + GAP for n in parts[-1]) + least[name] > room:
            parts.append([first])
        parts[-1].append(name)

    def tabulars(names: list[str]) -> Iterator[str]:
        spare = max(0, room + GAP - sum(least[name] + GAP for name in names))
        share = min(1, spare / (sum(whole[name] - least[name] for name in names) or 1))
        widths = {n: math.floor(least[n] + share * (whole[n] - least[n])) for n in names}
        wraps = {name for name in names if share < 1 and whole[name] > least[name]}
        layout = (f"p{{{widths[n]}pt}}" if n in wraps else "lr"[n in numeric] for n in names)
        cells = [
            [_heading(n, widths[n], "lr"[n in numeric], n in wraps)]
            + [_cell(text, labels, n in wraps) for text in columns[n]]
            for n in names
        ]
        header, *rows = zip(*cells, strict=True)
        lines = [
            max((1 + 1.3 * _width(columns[n][at]) // widths[n] for n in wraps), default=1)
            for at in range(len(rows))
        ]
        pages = zip(itertools.accumulate(lines), rows, strict=True)
        whole_layout = f"@{{}}{''.join(layout)}@{{}}"
        for _, page in itertools.groupby(pages, lambda pair: pair[0] // LINES_ON_A_PAGE):
            yield _tabular(whole_layout, [header, *(row for _, row in page)])

    style = rf"\fontsize{{8}}{{10}}\selectfont\setlength{{\tabcolsep}}{{{GAP / 2}pt}}\noindent"
    pieces = (each.rstrip() + "%\n" for names in parts for each in tabulars(names))
    body = "\\par\\medskip\\noindent\n".join(pieces)
    used = (pair for pair in STAND_INS.items() if f"\\{pair[0]}" in body)
    provided = "".join(rf"\providecommand{{\{name}}}{{\{other}}}" for name, other in used)
    return f"{{{provided}{style}\n{body}\\par}}\n"


def _tabular(layout: str, rows: Sequence[Sequence[str]]) -> str:
    header, *body = (" & ".join(row) + r" \\" for row in rows)
    rules = [r"\toprule", header, r"\midrule", *body, r"\bottomrule"]
    return "\n".join([rf"\begin{{tabular}}{{{layout}}}", *rules, r"\end{tabular}", ""])


def _heading(name: str, width: float, side: str, wraps: bool) -> str:
    if wraps or _width(name) <= width + 1:
        return _cell(name, {}, wraps)
    lines = r"\\".join(map(_escaped, name.split()))
    return rf"\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}{lines}\end{{tabular}}"


def _cell(text: str, labels: Mapping[str, str], wraps: bool) -> str:
    def words(plain: str) -> str:
        pieces = re.findall(_PIECE, plain) if wraps else [plain]
        breaks = ("" if p[-1:].isspace() else r"\penalty5000{}" * wraps for p in pieces)
        return "".join(_escaped(piece) + after for piece, after in zip(pieces, breaks, strict=True))

    written = "".join(
        _maths(part) if maths else words(part)
        for part, maths in split_maths(restored(text, labels))
    )
    return rf"\rightskip=0pt plus 1fil\relax {written}" if wraps else written


def _maths(formula: str) -> str:
    """A formula whose commands only draw symbols. With any other, it is set as plain text."""
    pieces = _TEXT_IN_MATHS.split(formula)
    rest = " ".join(pieces[::2])
    unknown = set(re.findall(r"\\([a-zA-Z]+)", rest)) - _drawing_commands() - STAND_INS.keys()
    if unknown or not rest.isascii() or re.search(r"\^\^|(?<!\\)[%#&$]|\\\\|\\$", rest):
        return _escaped(as_plain_text(f"${formula}$") or formula)
    boxed = (rf"\mbox{{{_escaped(each)}}}" if at % 2 else each for at, each in enumerate(pieces))
    return f"${''.join(boxed)}$"


@cache
def _drawing_commands() -> set[str]:
    return set(
        """
        alpha beta gamma delta epsilon varepsilon zeta eta theta vartheta iota kappa lambda mu nu xi
        pi varpi rho varrho sigma varsigma tau upsilon phi varphi chi psi omega Gamma Delta Theta
        Lambda Xi Pi Sigma Upsilon Phi Psi Omega ell infty partial nabla times cdot div pm mp circ
        ast star dagger oplus otimes le leq ge geq ne neq approx sim simeq equiv propto ll gg in
        notin subset subseteq cup cap wedge vee neg forall exists to rightarrow leftarrow uparrow
        downarrow Rightarrow leftrightarrow mapsto sum prod int sqrt frac log ln exp sin cos tan
        tanh min max arg lim hat bar tilde vec dot overline widehat widetilde prime ldots cdots dots
        top perp mid langle rangle lfloor rfloor lceil rceil left right quad qquad mathrm mathbf
        mathit mathsf mathtt mathcal
        """.split()  # noqa: SIM905
    )


def _shown(value: Any) -> str:
    if isinstance(value, float) and len(str(value)) <= 12 and 0.999 < value < 1:
        return str(value)  # A setting such as a decay of 0.99995 must not read 1.
    return "" if pd.isna(value) else f"{value:.4g}" if isinstance(value, float) else str(value)


def _escaped(text: str) -> str:
    return "".join(map(_character, unicodedata.normalize("NFC", text)))


@cache
def _character(character: str) -> str:
    """One that pdflatex has no font for is given by its number."""
    if character in _ESCAPES or " " <= character <= "~":
        return _ESCAPES.get(character, character)
    if _IN_EVERY_LATEX.fullmatch(unicodedata.normalize("NFD", character)):
        return str(unicode_to_latex(character, unknown_char_policy="replace"))
    return f"U+{ord(character):04X}"


@cache
def _width(text: str) -> float:
    def points(character: str) -> float:
        if (written := _character(character)).startswith("U+"):
            return _width(written)
        return next((most for kind, most in _POINTS if re.match(kind, character)), 8.5)

    return sum(map(points, text))
