"""The figures' font: the common characters of DejaVu Sans, which comes with matplotlib.

A PDF embeds the part of a font that it uses. Cutting that from all of DejaVu's 6,000 glyphs takes
longer than drawing the figure. Other characters still come from the whole font.
"""

from functools import cache
from pathlib import Path

import matplotlib
from fontTools import subset
from fontTools.ttLib import TTFont
from matplotlib import font_manager

from dtcore.files import atomic_write

FAMILY = "DejaVu Sans Common"
CHARACTERS = [*range(0x20, 0x100), *range(0x391, 0x3CA), *map(ord, "\u2013\u2026\u2212")]
"""Latin-1, Greek, a dash, an ellipsis and the minus sign."""
_FAMILY_NAME_IDS = (1, 4, 16)


@cache
def add_font() -> None:
    """Make the font known to matplotlib. It is made once, and kept in matplotlib's cache."""
    file = Path(matplotlib.get_cachedir(), "dtsweep-dejavu-sans-common.ttf")
    if not file.exists():
        font = TTFont(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"))
        subsetter = subset.Subsetter(subset.Options(drop_tables=["FFTM", "MATH"], name_IDs=["*"]))
        subsetter.populate(unicodes=CHARACTERS)
        subsetter.subset(font)
        for name in font["name"].names:
            if name.nameID in _FAMILY_NAME_IDS:
                name.string = FAMILY
        with atomic_write(file) as out:
            font.save(out)
    font_manager.fontManager.addfont(file)
