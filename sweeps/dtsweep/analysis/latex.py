"""Tables as LaTeX, in which users' text stays text. They need booktabs, array and longtable."""

import math
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from operator import truediv
from typing import Any

import pandas as pd
from pylatexenc.latexencode import unicode_to_latex

from dtsweep.text.labels import as_plain_text, restored, split_maths

TEXT_WIDTH = 345 / 72.27
"""The width of LaTeX's article, in inches."""
CHARACTERS_AN_INCH = 17
"""That many digits fill an inch in 8-point type."""
GAP, NARROWEST_TEXT = 1.4, 15
"""In characters: the gap between columns, and the least width that words are wrapped to."""
MOST_LINES = 40
"""A table with more is a longtable, which LaTeX breaks across pages."""
STAND_INS = {"mathbb": "mathbf", "boldsymbol": "mathbf", "operatorname": "mathrm"}
"""These commands are replaced in a paper that lacks the AMS packages."""
_ESCAPES = (
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"[": "{[}", "*": "{*}", "\n": " ", "\r": " ", "\t": " "}  # After \\, [ and * are arguments.
)
_IN_EVERY_LATEX = re.compile(
    r"[\u0391-\u03c9\u00b0\u00b1\u00b5\u00b7\u00d7\u00d8\u00df\u00e6\u00f8\u0141\u0142"
    r"\u2013\u2014\u2020\u2026\u2192\u2212\u221e\u2248\u2264\u2265]|[a-zA-Z][\u0300-\u0308\u030c\u0327]"
)
_PIECE = re.compile(r"[!-~]{0,6}?[\s_/=,-]|[!-~]{1,7}|.", re.DOTALL)
"""A narrow column may break its lines after each such piece of text."""
_TEXT_IN_MATHS = re.compile(r"\\text\{([^{}]*)\}")
_SAFE_COMMANDS = """
    alpha beta gamma delta epsilon varepsilon zeta eta theta vartheta iota kappa lambda mu nu xi
    pi varpi rho varrho sigma varsigma tau upsilon phi varphi chi psi omega Gamma Delta Theta
    Lambda Xi Pi Sigma Upsilon Phi Psi Omega ell infty partial nabla times cdot div pm mp circ
    ast star dagger oplus otimes le leq ge geq ne neq approx sim simeq equiv propto ll gg in
    notin subset subseteq cup cap wedge vee neg forall exists to rightarrow leftarrow uparrow
    downarrow Rightarrow leftrightarrow mapsto sum prod int sqrt frac log ln exp sin cos tan
    tanh min max arg lim hat bar tilde vec dot overline widehat widetilde prime ldots cdots dots
    top perp mid langle rangle lfloor rfloor lceil rceil left right quad qquad mathrm mathbf
    mathit mathsf mathtt mathcal
"""


def as_latex(table: pd.DataFrame) -> str:
    """Write a plain tabular, which needs only booktabs."""
    numeric = table.select_dtypes("number").columns
    rows = [tuple(table.columns), *table.itertuples(index=False, name=None)]
    layout = "".join("r" if name in numeric else "l" for name in table.columns)
    return environment("tabular", layout, [[_escaped(_shown(v)) for v in row] for row in rows])


def paper_table(
    columns: Mapping[str, Sequence[str]],
    numeric: Collection[str],
    labels: Mapping[str, str],
    inches: float,
) -> str:
    """Write a table in small type, within `inches`. `labels` gives the maths of plain labels.

    Words are wrapped. Columns that still do not fit go in a table below, after the first again.
    """
    room = CHARACTERS_AN_INCH * inches
    longest = {name: max(map(len, [*name.split(), *texts])) for name, texts in columns.items()}
    full = {name: longest[name] + (1.0 if name in numeric else 2.0) for name in columns}
    least = {name: full[name] if name in numeric else NARROWEST_TEXT for name in columns}
    first, *others = columns
    least[first] = max(least[first], room / 4)
    least = {name: min(least[name], full[name]) for name in columns}
    tables = [[first]]
    for name in others:
        if len(tables[-1]) > 1 and sum(least[n] + GAP for n in tables[-1]) + least[name] > room:
            tables.append([first])
        tables[-1].append(name)

    def table(names: list[str]) -> str:
        spare = max(0, room + GAP - sum(least[name] + GAP for name in names))
        share = min(1, spare / (sum(full[name] - least[name] for name in names) or 1))
        widths = {name: least[name] + share * (full[name] - least[name]) for name in names}
        layout = "".join(column(widths[name], name in numeric) for name in names)
        rows = list(zip(*([name, *columns[name]] for name in names), strict=True))
        lines = sum(math.ceil(max(map(truediv, map(len, row), widths.values()))) for row in rows)
        kind = "longtable" if lines > MOST_LINES else "tabular"
        cells = [[breakable_text(text, labels) for text in row] for row in rows]
        return environment(kind, f"@{{}}{layout}@{{}}", cells).rstrip() + "%\n"

    return in_small_type("\\par\\medskip\\noindent\n".join(map(table, tables)))


def in_small_type(body: str) -> str:
    style = rf"\fontsize{{8}}{{10}}\selectfont\setlength{{\tabcolsep}}{{{length(GAP / 2)}}}"
    return f"{{{stand_ins(body)}{style}\\noindent\n{body}\\par}}\n"


def stand_ins(body: str) -> str:
    used = (pair for pair in STAND_INS.items() if f"\\{pair[0]}" in body)
    return "".join(rf"\providecommand{{\{name}}}{{\{other}}}" for name, other in used)


def length(characters: float) -> str:
    return f"{math.floor(720 * characters / CHARACTERS_AN_INCH) / 10}pt"


def column(characters: float, numeric: bool) -> str:
    ragged = r"\raggedleft" if numeric else r"\raggedright"
    return rf">{{{ragged}\arraybackslash}}p{{{length(characters)}}}"


def environment(kind: str, layout: str, rows: Sequence[Sequence[str]]) -> str:
    header, *body = (" & ".join(row) + r" \\" for row in rows)
    head = [r"\toprule", header, r"\midrule\endhead" if kind == "longtable" else r"\midrule"]
    lines = [rf"\begin{{{kind}}}{{{layout}}}", *head, *body, r"\bottomrule", rf"\end{{{kind}}}"]
    return "\n".join(lines) + "\n"


def breakable_text(text: str, labels: Mapping[str, str], longest_whole: int = 7) -> str:
    """Escape text, and let a line break inside any word that is longer than `longest_whole`."""

    def breakable(words: str) -> str:
        return "".join(
            r"\penalty5000{}".join(map(_escaped, _PIECE.findall(word)))
            if len(word) > longest_whole or not word.isascii()
            else _escaped(word)
            for word in re.split(r"(\s)", words)
        )

    pieces = split_maths(restored(text, labels))
    return "".join(_maths(piece) if is_maths else breakable(piece) for piece, is_maths in pieces)


def _maths(formula: str) -> str:
    """Set a formula as maths if its commands only draw symbols, and else as plain text."""
    pieces = _TEXT_IN_MATHS.split(formula)
    rest = " ".join(pieces[::2])
    unknown = set(re.findall(r"\\([a-zA-Z]+)", rest)) - {*_SAFE_COMMANDS.split(), *STAND_INS}
    if unknown or not rest.isascii() or re.search(r"\^\^|(?<!\\)[%#&$]|\\\\|\\$", rest):
        return _escaped(as_plain_text(f"${formula}$") or formula)
    boxed = (rf"\mbox{{{_escaped(text)}}}" if n % 2 else text for n, text in enumerate(pieces))
    return f"${''.join(boxed)}$"


def _shown(value: Any) -> str:
    if isinstance(value, float) and len(str(value)) <= 12 and 0.999 < value < 1:
        return str(value)  # A setting such as a decay of 0.99995 must not read 1.
    if pd.isna(value):
        return ""
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _escaped(text: str) -> str:
    return "".join(map(_character, unicodedata.normalize("NFC", text)))


@cache
def _character(character: str) -> str:
    """Escape a character. One that pdflatex has no font for is written as its code point."""
    if character in _ESCAPES or " " <= character <= "~":
        return _ESCAPES.get(character, character)
    if _IN_EVERY_LATEX.fullmatch(unicodedata.normalize("NFD", character)):
        return str(unicode_to_latex(character, unknown_char_policy="replace"))
    return f"U+{ord(character):04X}"
