"""The examples in the README and the docs."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    *sorted((ROOT / "docs").glob("*.md")),
    *sorted(ROOT.glob("examples/*/*.md")),
]
EXTENDING = ROOT / "docs/extending.md"


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def write_own_classes(folder):
    """Each example's first line names its file."""
    for text in blocks(EXTENDING, "python"):
        (folder / text.split()[1]).write_text(text)
