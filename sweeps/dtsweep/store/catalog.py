"""The data folder. Examples are prepared once as compact rows, and read by memory-mapping."""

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
from dtcore.files import atomic_write
from dtcore.problems import Arrays, PooledProblem
from dtcore.problems.arrays import Layout
from dtcore.problems.base import ONLY_LIST, Rows
from dtcore.problems.difficulty import Size, Window
from dtsweep.text.errors import UserError
from dtsweep.text.words import NAME_RULE, is_plain_name
from dtsweep.user_code.recording.dependencies import dependencies

FORMAT = 2
"""Only arrays with `DataSet.target_shape` need format 2. Other data is written as format 1."""
GENERATOR_VERSION = 1
OFFICIAL = "official"
IMPORTABLE = {
    "prefix_sums": "Run `dtsweep data import FOLDER --name {name}` on the easy-to-hard files.",
    "mazes": "Run `dtsweep data import FOLDER --name {name}` on the easy-to-hard files.",
    "grid_mazes": "Run `dtsweep data import FOLDER --name {name}` on Maze-Hard's folder.",
    "chess": "Download the puzzles from https://database.lichess.org/#puzzles and run "
    "`dtsweep data import lichess_db_puzzle.csv.zst --name {name}`.",
    "sudoku": "Run `dtsweep data import FILE --name {name}` on puzzles and their solutions.",
    "text": "Run `dtsweep data import FILE --name {name} --problem text` on a text of yours.",
    "arrays": "Run `dtsweep data import FOLDER --name {name}` on train-N.npz and test-N.npz.",
}
"""The problems that can use imported data, each with advice on how to import it."""


class DataKey(NamedTuple):
    name: str
    problem: str
    part: str = ""
    """Sums, mazes and arrays store each size in a separate list, such as "32" or "test-59"."""


@dataclass(frozen=True, kw_only=True)
class DataSet:
    name: str
    problem: str
    examples: int
    fingerprint: str
    part: str = ""
    shape: tuple[int, ...] = ()
    """For arrays, an input's channels and positions. Tokens count as one channel."""
    classes: int = 0
    target_shape: tuple[int, ...] | None = None
    """This and the next two are for arrays other than channels with a class at each position."""
    vocabulary: int | None = None
    tolerance: float | None = None

    @property
    def key(self) -> DataKey:
        return DataKey(self.name, self.problem, self.part)


@dataclass(frozen=True)
class Content:
    """The arrays that are stored under one key. Chess puzzles are sorted from easy to hard."""

    problem: str
    rows: Rows
    part: str = ""
    columns: Mapping[str, NDArray[Any]] = field(default_factory=dict)


def data_key(selection: Selection) -> DataKey:
    is_arrays = selection.source != GENERATED and isinstance(selection.problem_object, Arrays)
    problem = Arrays.name if is_arrays else selection.problem  # A subclass reads the same files.
    return DataKey(selection.source, problem, selection.part)


def select_examples(rows: Rows, selection: Selection) -> Examples:
    """Return the selection's examples, given the rows of its file."""
    if selection.source == GENERATED:
        return Examples.whole(selection.problem_object, rows)
    return selection.examples(rows)


class Catalog:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.find = functools.cache(self._find)
        self._size_counts = functools.cache(self._count_sizes)
        self.layout = functools.cache(self._layout)
        self._generator_id = functools.cache(_generator_id)
        self._first_rows_hash = functools.cache(_first_rows_hash)

    def data_sets(self) -> list[DataSet]:
        files = (*self.root.glob("*/*/dataset.json"), *self.root.glob("*/*/*/dataset.json"))
        keys = [DataKey(*file.parent.relative_to(self.root).parts) for file in files]
        keys.sort(key=lambda key: (key.name, key.problem, len(key.part), key.part))
        return list(filter(None, map(self.find, keys)))

    def fingerprint(self, selection: Selection) -> str | None:
        """Return the text that stands for the data in an id, or None if the data is missing."""
        if selection.source == GENERATED:
            return f"{GENERATED}-{self._generator_id(selection)}"
        data_set = self.find(data_key(selection))
        return data_set.fingerprint if data_set else None

    def holds(self, selection: Selection) -> bool:
        """Return whether the examples can be generated, or a stored data set has them all."""
        if selection.source == GENERATED:
            return True
        if isinstance(selection.difficulty, Window):
            needed = selection.difficulty.stop
        else:  # A corpus is not split by size, and gives any number of examples.
            needed = selection.skip + selection.count if selection.part else 0
        return (count := self.count(selection)) is not None and count >= needed

    def count(self, selection: Selection) -> int | None:
        """Return the length of the examples' stored list, or None if there is no such list."""
        if selection.source == GENERATED or not (stored := self.find(data_key(selection))):
            return None
        if isinstance(selection.problem_object, PooledProblem):
            return sum(n for size, n in self.sizes(selection).items() if size in selection.sizes)
        return stored.examples

    def sizes(self, selection: Selection) -> dict[int, int]:
        """For a list of mixed sizes, count the examples of each size in the selection's stream."""
        whole = replace(selection, stream=selection.source_stream, skip=0)
        return self._size_counts(replace(whole.at(Size(1)), count=1))

    def keeps_tests_apart(self, selection: Selection) -> bool:
        """Return whether a list of mixed sizes has training examples that tests may not use."""
        problem = selection.problem_object
        rows = self.rows(selection)
        assert isinstance(problem, PooledProblem)
        return bool((problem.sizes_for(rows, "train") > problem.sizes_for(rows, "test")).any())

    def _count_sizes(self, selection: Selection) -> dict[int, int]:
        problem = selection.problem_object
        assert isinstance(problem, PooledProblem)
        self.prepare(selection)
        counts = np.bincount(problem.sizes_for(self.rows(selection), selection.stream)).tolist()
        return {size: count for size, count in enumerate(counts) if size and count}

    def run_fingerprint(self, settings: Settings, code: str | None = None) -> str | None:
        """Join the fingerprints of a run's training and validation data, or return None.

        `code` replaces the fingerprint of a user's problem.
        """
        selections = (replace(s, code=code or s.code) for s in all_selections(settings))
        fingerprints = dict.fromkeys(map(self.fingerprint, selections))
        return None if None in fingerprints else "+".join(map(str, fingerprints))

    def how_to_get(self, key: DataKey) -> str:
        """Return a message that says that the data set is missing, and how to get it."""
        name, problem, part = key
        advice = IMPORTABLE[problem].format(name=shlex.quote(name))
        if name == OFFICIAL and problem not in ("text", "sudoku", "grid_mazes"):
            flag = f" --part {part}" if "-" in part else ""
            advice = f"Run `dtsweep data fetch {problem}{flag}`."
        missing = f'{problem} data set "{name}"'
        alternatives = [other.name for other in self.data_sets() if other.key[1:] == key[1:]]
        if part := part.removeprefix(ONLY_LIST):
            missing += f" with the part {part}"
            alternatives.append(GENERATED)
        if alternatives:
            advice += f" Or use `--set {shlex.quote(f'data_source={alternatives[0]}')}`."
        return f"There is no {missing} in {self.root}. {advice}"

    def file(self, selection: Selection) -> Path:
        if selection.source != GENERATED:
            return self.root.joinpath(*data_key(selection), "rows.npy")
        folder = self.root / GENERATED / selection.problem.replace(":", ".")
        words = [self._generator_id(selection), selection.data, selection.stream, selection.count]
        if selection.code:
            words.append(self._first_rows_hash(selection))
        return folder / f"v{'-'.join(map(str, words))}.npy"

    def prepare(self, selection: Selection) -> None:
        """Check that the examples' file opens, and generate it if necessary."""
        file = self.file(selection)
        try:
            _open(file)
        except (FileNotFoundError, EOFError, ValueError):
            if selection.source != GENERATED:
                raise UserError(f"{file} is missing or damaged. Import its data again.") from None
            _save(file, np.ascontiguousarray(selection.examples().rows))

    def examples(self, selection: Selection) -> Examples:
        return select_examples(self.rows(selection), selection)

    def rows(self, selection: Selection) -> Rows:
        return _open(self.file(selection))

    def input_hashes(self, key: DataKey) -> NDArray[Any]:
        """For arrays, return a hash of each example's input."""
        try:
            return _open(self.root.joinpath(*key, "hashes.npy"))
        except (OSError, EOFError, ValueError) as error:
            raise UserError(f'"{key.name}" is damaged ({error}). Import it again.') from None

    def content(self, key: DataKey) -> Content:
        folder = self.root.joinpath(*key)
        columns = {file.stem: _open(file) for file in folder.glob("*.npy")}
        return Content(key.problem, columns.pop("rows"), key.part, columns)

    def add(self, name: str, contents: Sequence[Content]) -> list[DataSet]:
        """Store data sets under a name. If any would replace different data, store none."""
        check_name(name)
        data_sets = [
            DataSet(
                name=name,
                problem=content.problem,
                part=content.part,
                examples=len(content.rows),
                fingerprint=hashlib.sha256(content.rows.data).hexdigest()[:16],
            )
            for content in contents
        ]
        self._refuse_to_replace(data_sets)
        for data_set, content in zip(data_sets, contents, strict=True):
            for stem, array in {"rows": content.rows, **content.columns}.items():
                _save(self.root.joinpath(*data_set.key, f"{stem}.npy"), array)
            self._write_description(data_set)
        return data_sets

    def move_in(self, folders: Mapping[DataSet, Path]) -> None:
        """Do the same as `add`, for files that are ready in folders on the same disk."""
        self._refuse_to_replace(list(folders))
        for data_set, folder in folders.items():
            target = self.root.joinpath(*data_set.key)
            target.mkdir(parents=True, exist_ok=True)
            for file in folder.iterdir():
                file.replace(target / file.name)
            self._write_description(data_set)

    def _refuse_to_replace(self, data_sets: Sequence[DataSet]) -> None:
        for new in data_sets:
            if self._find(new.key) not in (None, new):
                raise UserError(
                    f'"{new.name}" already names other {new.problem} data, which runs may need. '
                    f"Choose another --name, or delete {self.root.joinpath(*new.key)} first."
                )

    def _write_description(self, data_set: DataSet) -> None:
        """Write `dataset.json`. This comes last, because the data set exists once it is there."""
        version = 1 if data_set.target_shape is None else FORMAT
        facts = {name: value for name, value in asdict(data_set).items() if value is not None}
        with atomic_write(self.root.joinpath(*data_set.key, "dataset.json")) as file:
            file.write(json.dumps({"format": version} | facts).encode())
        for cached in (self.find, self.layout, self._size_counts):
            cached.cache_clear()

    def array_parts(self, name: str) -> list[DataSet]:
        return [stored for stored in self.data_sets() if stored.key[:2] == (name, Arrays.name)]

    def _layout(self, name: str) -> Layout | None:
        if not (files := self.array_parts(name)):
            return None
        shapes = {file.part: file.shape[1:] for file in files}
        counts = {file.part: file.examples for file in files}
        form: dict[str, Any] = {}
        if files[0].target_shape is not None:
            form["targets"] = {file.part: file.target_shape for file in files}
            form["vocabulary"] = max(file.vocabulary or 0 for file in files) or None
            form["tolerance"] = files[0].tolerance
        return Layout(files[0].shape[0], max(file.classes for file in files), shapes, counts, form)

    def _find(self, key: DataKey) -> DataSet | None:
        file = self.root.joinpath(*key, "dataset.json")
        try:
            facts = json.loads(file.read_bytes())
            if facts["format"] > FORMAT:
                raise UserError(f"{file} has format {facts['format']}. Upgrade dtsweep to read it.")
            return DataSet(
                **key._asdict(),
                examples=facts["examples"],
                fingerprint=facts["fingerprint"],
                shape=tuple(facts.get("shape", ())),
                classes=facts.get("classes", 0),
                target_shape=tuple(facts["target_shape"]) if "target_shape" in facts else None,
                vocabulary=facts.get("vocabulary"),
                tolerance=facts.get("tolerance"),
            )
        except FileNotFoundError:
            return None
        except (ValueError, KeyError, TypeError):
            raise UserError(f"{file} is damaged. Delete it, and import its data again.") from None


def check_name(name: str) -> None:
    if name.lower() == GENERATED:
        raise UserError(f'"{GENERATED}" is reserved for generated data. Choose another --name.')
    if not is_plain_name(name):
        raise UserError(f'--name "{name}" is not a plain file name. {NAME_RULE}')


def _generator_id(selection: Selection) -> str:
    """Return the generator's version, with a hash of its options and of any user's code in it."""
    if not (selection.code or selection.options):
        return str(GENERATOR_VERSION)
    needs = dependencies(
        [selection.problem],
        lambda: replace(selection, count=2).examples().encode(),
        dict(selection.options).values(),
    )
    described = json.dumps([selection.code, selection.options, *needs])
    return f"{GENERATOR_VERSION}-{hashlib.sha256(described.encode()).hexdigest()[:16]}"


def _first_rows_hash(selection: Selection) -> str:
    """Hash two examples, because a user's problem can change in ways that no fingerprint shows."""
    return hashlib.sha256(replace(selection, count=2).examples().rows.tobytes()).hexdigest()[:8]


def _open(file: Path) -> Rows:
    return np.asarray(np.load(file, mmap_mode="r"))


def _save(file: Path, array: NDArray[Any]) -> None:
    with atomic_write(file) as opened:
        header = np.lib.format.header_data_from_array_1_0(array)
        np.lib.format.write_array_header_1_0(opened, header)
        opened.write(array.data)  # np.save would hide the reason why a write failed.
