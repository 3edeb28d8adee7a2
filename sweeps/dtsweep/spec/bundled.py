"""The specs that ship with dtsweep, in a folder for each purpose."""

from pathlib import Path

from dtsweep.text.errors import UserError, suggest

_PACKAGE = Path(__file__).parents[1]
PURPOSES = {
    "quick": "First runs, in minutes on a laptop",
    "records": "The best recipes for a CPU, and the searches that found them",
    "halting": "Adaptive Computation Time",
    "looped": "Looped transformers on tokens",
    "trm": "The Tiny Recursive Model",
    "searches": "Searches",
    "claims": "The papers' claims, judged on a CPU",
    "studies": "Small studies",
    "figures": "The papers' figures at the published sizes, for GPUs",
}


def bundled_specs() -> dict[str, Path]:
    """Map each name to its file. A wheel has the files in the package, a checkout at its root."""
    folder = _PACKAGE / "search_spaces"
    if not folder.is_dir():
        folder = _PACKAGE.parents[1] / "search_spaces"
    return {file.stem: file for file in sorted(folder.glob("*/*.yaml"))}


def text_of(name: str) -> str:
    """Return a bundled spec as it is written, with its comments."""
    specs = bundled_specs()
    if not (file := specs.get(name.removesuffix(".yaml"))):
        raise UserError(f'No bundled spec is named "{name}". {suggest(name, specs)}')
    return file.read_text(encoding="utf-8")
