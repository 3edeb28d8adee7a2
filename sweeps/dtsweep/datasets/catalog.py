"""The data folder. Examples are prepared once, as compact rows, and workers memory-map them."""

import functools
import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtcore.config import GENERATED
from dtcore.data import Examples, Selection
from dtcore.files import replacing
from dtcore.problems import PROBLEMS
from dtcore.problems.base import Rows
from dtsweep.errors import UserError
from dtsweep.folders import NAME_RULE, is_plain_name

FORMAT = 1
GENERATOR_VERSION = 1
_HOW_TO_GET = {
    "chess": "Download the puzzles from https://database.lichess.org/#puzzles and run "
    "`dtsweep data import lichess_db_puzzle.csv.zst --name {name}`.",
    "text": "Run `dtsweep data import FILE --name {name}` on a text of yours.",
}


@dataclass(frozen=True, kw_only=True)
class DataSet:
    name: str
    problem: str
    examples: int
    fingerprint: str


class Catalog:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.find = functools.cache(self._find)

    def data_sets(self) -> list[DataSet]:
        folders = sorted(file.parent for file in self.root.glob("*/*/dataset.json"))
        return [found for f in folders if (found := self.find(f.parent.name, f.name))]

    def fingerprint(self, name: str, problem: str) -> str | None:
        """What stands for the data in an id, or None while it is missing."""
        if name == GENERATED:
            return f"{GENERATED}-{GENERATOR_VERSION}"
        found = self.find(name, problem)
        return found.fingerprint if found else None

    def how_to_get(self, name: str, problem: str) -> str:
        others = [each.name for each in self.data_sets() if each.problem == problem]
        return " ".join(
            [
                f'There is no {problem} data set "{name}" in {self.root}.',
                _HOW_TO_GET[problem].format(name=name),
                *(f"Or use `--set data_source={other}`." for other in others[:1]),
            ]
        )

    def rows_file(self, name: str, problem: str) -> Path:
        return self.root / name / problem / "rows.npy"

    def file(self, selection: Selection) -> Path:
        rows = self.rows_file(selection.source, selection.problem)
        if selection.source != GENERATED:
            return rows
        parts = (GENERATOR_VERSION, selection.data, selection.stream, selection.count)
        return rows.with_name(f"v{'-'.join(map(str, parts))}.npy")

    def prepare(self, selection: Selection) -> None:
        """Make sure that `examples` can open it."""
        file = self.file(selection)
        try:
            _open(file)
        except (FileNotFoundError, EOFError, ValueError):
            if selection.source != GENERATED:
                raise UserError(f"{file} is missing or damaged. Import its data again.") from None
            _save(file, selection.examples().rows)

    def examples(self, selection: Selection) -> Examples:
        rows = _open(self.file(selection))
        if selection.source == GENERATED:
            return Examples.whole(PROBLEMS[selection.problem], rows)
        return selection.examples(rows)

    def add(self, name: str, problem: str, rows: Rows, **columns: NDArray[Any]) -> DataSet:
        """Store a corpus, or rows sorted from easy to hard. Other data is never replaced."""
        check_name(name)
        fingerprint = hashlib.sha256(rows.data).hexdigest()[:16]
        added = DataSet(name=name, problem=problem, examples=len(rows), fingerprint=fingerprint)
        if self._find(name, problem) not in (None, added):
            raise UserError(
                f'"{name}" already names other {problem} data, which stored runs may need. '
                f"Choose another --name, or delete {self.root / name / problem} first."
            )
        folder = self.root / name / problem
        for stem, array in {"rows": rows, **columns}.items():
            _save(folder / f"{stem}.npy", array)
        facts = {"format": FORMAT} | asdict(added)
        with replacing(folder / "dataset.json") as file:  # Last: until then there is no data set.
            file.write(json.dumps(facts).encode())
        self.find.cache_clear()
        return added

    def _find(self, name: str, problem: str) -> DataSet | None:
        file = self.root / name / problem / "dataset.json"
        try:
            facts = json.loads(file.read_bytes())
            if facts["format"] > FORMAT:
                raise UserError(f"{file} has format {facts['format']}. Upgrade dtsweep to read it.")
            count, fingerprint = facts["examples"], facts["fingerprint"]
        except FileNotFoundError:
            return None
        except (ValueError, KeyError, TypeError):
            raise UserError(f"{file} is damaged. Delete it, and import its data again.") from None
        return DataSet(name=name, problem=problem, examples=count, fingerprint=fingerprint)


def check_name(name: str) -> None:
    if name.lower() == GENERATED:
        raise UserError(f'"{GENERATED}" is kept for generated data. Choose another --name.')
    if not is_plain_name(name):
        raise UserError(f'--name "{name}" is not a plain file name. {NAME_RULE}')


def _open(file: Path) -> Rows:
    return np.asarray(np.load(file, mmap_mode="r"))


def _save(file: Path, array: NDArray[Any]) -> None:
    with replacing(file) as opened:
        np.lib.format.write_array_header_1_0(
            opened, np.lib.format.header_data_from_array_1_0(array)
        )
        opened.write(array.data)  # np.save would hide the reason why a write failed.
