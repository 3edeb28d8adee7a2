"""The data folder. Examples are prepared once, as compact rows, and are read by memory-mapping."""

import functools
import hashlib
import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtcore.config import Settings
from dtcore.config.settings import GENERATED
from dtcore.data import Examples, Selection, all_selections
from dtcore.files import replacing
from dtcore.problems import Arrays, PooledProblem
from dtcore.problems.arrays import Layout
from dtcore.problems.base import WHOLE, Rows
from dtcore.problems.difficulty import Size, Window
from dtsweep.text.errors import UserError
from dtsweep.text.words import NAME_RULE, is_plain_name
from dtsweep.user_code.recording.dependencies import dependencies

FORMAT = 2
"""Only arrays that are not of the usual form need it. Other data is written as format 1."""
GENERATOR_VERSION = 1
OFFICIAL = "official"
IMPORTABLE = {
    "prefix_sums": "Run `dtsweep data import FOLDER --name {name}` on the easy-to-hard files.",
    "mazes": "Run `dtsweep data import FOLDER --name {name}` on the easy-to-hard files.",
    "chess": "Download the puzzles from https://database.lichess.org/#puzzles and run "
    "`dtsweep data import lichess_db_puzzle.csv.zst --name {name}`.",
    "sudoku": "Run `dtsweep data import FILE --name {name}` on puzzles and their solutions.",
    "text": "Run `dtsweep data import FILE --name {name}` on a text of yours.",
    "arrays": "Run `dtsweep data import FOLDER --name {name}` on train-N.npz and test-N.npz.",
}
"""The problems that take stored data, and how to get it."""


class DataKey(NamedTuple):
    name: str
    problem: str
    part: str = ""
    """Sums and mazes have a list of their own for each size, such as "32" or "test-59"."""


@dataclass(frozen=True, kw_only=True)
class DataSet:
    name: str
    problem: str
    examples: int
    fingerprint: str
    part: str = ""
    shape: tuple[int, ...] = ()
    classes: int = 0
    """Of arrays: an input's channels and positions, and one more than the largest target."""
    target_shape: tuple[int, ...] | None = None
    vocabulary: int | None = None
    tolerance: float | None = None
    """These three are for arrays that lack the usual form. Tokens count as one channel."""

    @property
    def key(self) -> DataKey:
        return DataKey(self.name, self.problem, self.part)


@dataclass(frozen=True)
class Content:
    """What is stored under one key. Chess is sorted from easy to hard."""

    problem: str
    rows: Rows
    part: str = ""
    columns: Mapping[str, NDArray[Any]] = field(default_factory=dict)


def key_of(selection: Selection) -> DataKey:
    problem = (
        Arrays.name
        if selection.source != GENERATED and isinstance(selection.maker, Arrays)
        else selection.problem
    )
    return DataKey(selection.source, problem, selection.part)


def examples_among(rows: Rows, selection: Selection) -> Examples:
    """The selection's examples, given the rows of its file."""
    if selection.source == GENERATED:
        return Examples.whole(selection.maker, rows)
    return selection.examples(rows)


class Catalog:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.find = functools.cache(self._find)
        self._pooled = functools.cache(self._count_pooled)
        self.layout = functools.cache(self._layout)
        self._generator = functools.cache(_generator)
        self._first_rows = functools.cache(_first_rows)

    def data_sets(self) -> list[DataSet]:
        files = (*self.root.glob("*/*/dataset.json"), *self.root.glob("*/*/*/dataset.json"))
        keys = [DataKey(*file.parent.relative_to(self.root).parts) for file in files]
        keys.sort(key=lambda key: (key.name, key.problem, len(key.part), key.part))
        return [found for key in keys if (found := self.find(key))]

    def fingerprint(self, selection: Selection) -> str | None:
        """What stands for the data in an id, or None while it is missing."""
        if selection.source == GENERATED:
            return f"{GENERATED}-{self._generator(selection)}"
        found = self.find(key_of(selection))
        return found.fingerprint if found else None

    def holds(self, selection: Selection) -> bool:
        """Whether they can be generated, or their data set is here and is long enough."""
        if selection.source == GENERATED:
            return True
        if isinstance(selection.difficulty, Window):
            needed = selection.difficulty.stop
        else:  # A corpus has no parts, and gives any number of examples.
            needed = selection.skip + selection.count if selection.part else 0
        return (count := self.count(selection)) is not None and count >= needed

    def count(self, selection: Selection) -> int | None:
        """How long the stored list is that they are taken from, or None while it is missing."""
        if not (selection.source != GENERATED and (stored := self.find(key_of(selection)))):
            return None
        if isinstance(selection.maker, PooledProblem):
            return sum(n for size, n in self.sizes(selection).items() if size in selection.sizes)
        return stored.examples

    def sizes(self, selection: Selection) -> dict[int, int]:
        """Of a list with many sizes: how many of each are there for the selection's stream."""
        whole = replace(selection, stream=selection.list_of, skip=0)
        return self._pooled(replace(whole.at(Size(1)), count=1))

    def keeps_tests_apart(self, selection: Selection) -> bool:
        """Whether such a list has other examples for tests than for training."""
        problem, rows = selection.maker, self.rows(selection)
        assert isinstance(problem, PooledProblem)
        return bool((problem.sizes_for(rows, "train") > problem.sizes_for(rows, "test")).any())

    def _count_pooled(self, selection: Selection) -> dict[int, int]:
        problem = selection.maker
        assert isinstance(problem, PooledProblem)
        self.prepare(selection)
        counts = np.bincount(problem.sizes_for(self.rows(selection), selection.stream)).tolist()
        return {size: count for size, count in enumerate(counts) if size and count}

    def run_fingerprint(self, settings: Settings, code: str | None = None) -> str | None:
        """That of all the data which a run is trained and validated on, as if made by `code`."""
        selections = (replace(each, code=code or each.code) for each in all_selections(settings))
        found = dict.fromkeys(map(self.fingerprint, selections))
        return None if None in found else "+".join(map(str, found))

    def how_to_get(self, key: DataKey) -> str:
        name, problem, part = key
        way = IMPORTABLE[problem].format(name=shlex.quote(name))
        if name == OFFICIAL and problem not in ("text", "sudoku"):
            which = f" --part {part}" if "-" in part else ""
            way = f"Run `dtsweep data fetch {problem}{which}`."
        others = [each.name for each in self.data_sets() if each.key[1:] == key[1:]]
        part = part.removeprefix(WHOLE)
        others += [GENERATED] if part else []
        what = f'{problem} data set "{name}"' + f" with the part {part}" * bool(part)
        return f"There is no {what} in {self.root}. {way}" + "".join(
            f" Or use `--set {shlex.quote(f'data_source={other}')}`." for other in others[:1]
        )

    def rows_file(self, key: DataKey) -> Path:
        return self.root.joinpath(*key, "rows.npy")

    def file(self, selection: Selection) -> Path:
        if selection.source != GENERATED:
            return self.rows_file(key_of(selection))
        folder = self.root / GENERATED / selection.problem.replace(":", ".")
        parts = (self._generator(selection), selection.data, selection.stream, selection.count)
        own = f"-{self._first_rows(selection)}" if selection.code else ""
        return folder / f"v{'-'.join(map(str, parts))}{own}.npy"

    def prepare(self, selection: Selection) -> None:
        """Make sure that `examples` can open it."""
        file = self.file(selection)
        try:
            _open(file)
        except (FileNotFoundError, EOFError, ValueError):
            if selection.source != GENERATED:
                raise UserError(f"{file} is missing or damaged. Import its data again.") from None
            _save(file, np.ascontiguousarray(selection.examples().rows))

    def examples(self, selection: Selection) -> Examples:
        return examples_among(self.rows(selection), selection)

    def rows(self, selection: Selection) -> Rows:
        return _open(self.file(selection))

    def input_hashes(self, key: DataKey) -> NDArray[Any]:
        """Of arrays: a hash of each example's input."""
        try:
            return _open(self.root.joinpath(*key, "hashes.npy"))
        except (OSError, EOFError, ValueError) as error:
            raise UserError(f'"{key.name}" is damaged ({error}). Import it again.') from None

    def content(self, key: DataKey) -> Content:
        folder = self.root.joinpath(*key)
        columns = {file.stem: _open(file) for file in folder.glob("*.npy")}
        return Content(key.problem, columns.pop("rows"), key.part, columns)

    def add(self, name: str, contents: Sequence[Content]) -> list[DataSet]:
        """Other data is never replaced, and if any would be, nothing is stored."""
        check_name(name)
        added = [
            DataSet(
                name=name,
                problem=each.problem,
                part=each.part,
                examples=len(each.rows),
                fingerprint=hashlib.sha256(each.rows.data).hexdigest()[:16],
            )
            for each in contents
        ]
        self._refuse_to_replace(added)
        for each, content in zip(added, contents, strict=True):
            folder = self.root.joinpath(*each.key)
            for stem, array in {"rows": content.rows, **content.columns}.items():
                _save(folder / f"{stem}.npy", array)
            self._announce(each)
        return added

    def adopt(self, folders: Mapping[DataSet, Path]) -> None:
        """Like `add`, for files that are ready in folders on the same disk."""
        self._refuse_to_replace(list(folders))
        for each, folder in folders.items():
            (target := self.root.joinpath(*each.key)).mkdir(parents=True, exist_ok=True)
            for file in folder.iterdir():
                file.replace(target / file.name)
            self._announce(each)

    def _refuse_to_replace(self, added: Sequence[DataSet]) -> None:
        for each in added:
            if self._find(each.key) not in (None, each):
                raise UserError(
                    f'"{each.name}" already names other {each.problem} data, which runs may need. '
                    f"Choose another --name, or delete {self.root.joinpath(*each.key)} first."
                )

    def _announce(self, added: DataSet) -> None:
        """Until this is written, there is no data set."""
        facts = {name: value for name, value in asdict(added).items() if value is not None}
        with replacing(self.root.joinpath(*added.key, "dataset.json")) as file:
            file.write(
                json.dumps({"format": 1 if added.target_shape is None else FORMAT} | facts).encode()
            )
        for cached in (self.find, self.layout, self._pooled):
            cached.cache_clear()

    def array_parts(self, name: str) -> list[DataSet]:
        return [each for each in self.data_sets() if each.key[:2] == (name, Arrays.name)]

    def _layout(self, name: str) -> Layout | None:
        if not (parts := self.array_parts(name)):
            return None
        shapes = {each.part: each.shape[1:] for each in parts}
        counts = {each.part: each.examples for each in parts}
        form = {
            "targets": {each.part: each.target_shape for each in parts},
            "vocabulary": max(each.vocabulary or 0 for each in parts) or None,
            "tolerance": parts[0].tolerance,
        }
        usual, classes = parts[0].target_shape is None, max(each.classes for each in parts)
        return Layout(parts[0].shape[0], classes, shapes, counts, {} if usual else form)

    def _find(self, key: DataKey) -> DataSet | None:
        file = self.root.joinpath(*key, "dataset.json")
        try:
            facts = json.loads(file.read_bytes())
            if facts["format"] > FORMAT:
                raise UserError(f"{file} has format {facts['format']}. Upgrade dtsweep to read it.")
            count, fingerprint = facts["examples"], facts["fingerprint"]
        except FileNotFoundError:
            return None
        except (ValueError, KeyError, TypeError):
            raise UserError(f"{file} is damaged. Delete it, and import its data again.") from None
        shapes: dict[str, Any] = {
            name: tuple(facts[name]) for name in ("shape", "target_shape") if name in facts
        }
        others = {n: facts[n] for n in ("classes", "vocabulary", "tolerance") if n in facts}
        return DataSet(**key._asdict(), examples=count, fingerprint=fingerprint, **shapes | others)


def check_name(name: str) -> None:
    if name.lower() == GENERATED:
        raise UserError(f'"{GENERATED}" is kept for generated data. Choose another --name.')
    if not is_plain_name(name):
        raise UserError(f'--name "{name}" is not a plain file name. {NAME_RULE}')


def _generator(selection: Selection) -> str:
    """The generator's version, and a hash of its options and of all that a user's code is."""
    if not (selection.code or selection.options):
        return str(GENERATOR_VERSION)
    needs = dependencies(
        [selection.problem],
        lambda: replace(selection, count=2).examples().encode(),
        dict(selection.options).values(),
    )
    own = json.dumps([selection.code, selection.options, *needs])
    return f"{GENERATOR_VERSION}-{hashlib.sha256(own.encode()).hexdigest()[:16]}"


def _first_rows(selection: Selection) -> str:
    """A hash of them. A user's problem may have changed by a way that no fingerprint shows."""
    return hashlib.sha256(replace(selection, count=2).examples().rows.tobytes()).hexdigest()[:8]


def _open(file: Path) -> Rows:
    return np.asarray(np.load(file, mmap_mode="r"))


def _save(file: Path, array: NDArray[Any]) -> None:
    with replacing(file) as opened:
        np.lib.format.write_array_header_1_0(
            opened, np.lib.format.header_data_from_array_1_0(array)
        )
        opened.write(array.data)  # np.save would hide the reason why a write failed.
