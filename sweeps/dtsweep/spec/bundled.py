"""The search spaces that ship with dtsweep."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


def bundled_specs() -> dict[str, Path]:
    """By name. A wheel holds them inside the package, and a checkout at its root."""
    folder = _PACKAGE / "search_spaces"
    if not folder.is_dir():
        folder = _PACKAGE.parents[1] / "search_spaces"
    return {file.stem: file for file in sorted(folder.glob("*.yaml"))}
