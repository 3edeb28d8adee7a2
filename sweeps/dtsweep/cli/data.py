"""`dtsweep data`: importing, fetching, exporting and listing data sets."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from rich.progress import DownloadColumn, Progress

from dtcore.config.settings import GENERATED
from dtcore.data import generate
from dtcore.problems import PROBLEMS, GeneratedProblem
from dtcore.problems.base import ONLY_LIST, Stream
from dtcore.problems.sudoku import BLANKS_AT, USE_AT, BoardUse
from dtsweep.datasets import archives, trm_layout
from dtsweep.datasets.array_shapes import ArrayFlags
from dtsweep.datasets.arrays import array_files, import_arrays
from dtsweep.datasets.file_kinds import (
    first_lines,
    holds_puzzles,
    refuse_other_sudoku,
    unknown_file,
)
from dtsweep.datasets.grid_mazes import holds_grid_mazes, read_grid_mazes
from dtsweep.datasets.sudoku import holds_sudoku, read_sudoku
from dtsweep.datasets.text import read_text
from dtsweep.seen.duplicates import count_in_other_files
from dtsweep.seen.unseen import STRAY_SHARE
from dtsweep.store.catalog import OFFICIAL, Catalog, Content, DataKey, DataSet, check_name
from dtsweep.store.folders import Folders
from dtsweep.text.errors import UserError, suggest
from dtsweep.text.terminal import err, out, print_json, print_table, short_path
from dtsweep.text.words import counted, listing

ARCHIVE_ENDINGS = (".tar", ".tar.gz", ".tgz", ".tar.zst", ".tar.bz2", ".tar.xz")
EXPORTED_STREAMS: tuple[Stream, ...] = ("test", "train")


def import_data(
    path: Path,
    name: str,
    problem: str | None,
    folders: Folders,
    *,
    skip_bad_rows: bool,
    reading: ArrayFlags,
) -> None:
    """Import the file or folder as whichever kind of data it holds."""
    catalog = Catalog(folders.data)
    check_name(name)
    if not path.exists():
        raise UserError(f"{path} does not exist. Name a file of puzzles or text, or a folder.")
    arrays = path.is_dir() and array_files(path)
    if problem is None and not arrays:
        problem = _problem_in(path)
    if path.suffix.lower() in (".npz", ".npy") and path.is_file() and not problem:
        raise UserError(f"{path} is one file. Name the folder of train-N.npz and test-N.npz.")
    if arrays:
        added = _import_arrays(path, name, catalog, reading)
    elif problem == "arrays":
        with _scratch(catalog.root) as folder:
            trm_layout.write_as_npz(trm_layout.folders_in(path), folder)
            added = _import_arrays(folder, name, catalog, replace(reading, tokens=True))
    elif reading != ArrayFlags():
        raise UserError(f"{path} is not a folder of arrays, so the flags for arrays do not apply.")
    elif problem == "grid_mazes":
        added = _import_grid_mazes(path, name, catalog, skip_bad_rows)
    elif problem == "sudoku":
        added = _import_sudoku(path, name, catalog, skip_bad_rows)
    elif path.is_dir():
        added = _import_layout(path, name, catalog)
    elif problem is None and path.name.endswith(ARCHIVE_ENDINGS):
        with _scratch(catalog.root) as folder:
            archives.unpack(path, folder)
            added = _import_layout(folder, name, catalog)
    elif problem == "text":
        added = catalog.add(name, [Content("text", read_text(path))])
        out.print(f"Imported {counted(added[0].examples, 'byte')} of text.")
    elif problem or holds_puzzles(path):
        added = _import_puzzles(path, name, catalog, skip_bad_rows)
    else:
        refuse_other_sudoku(path, first_lines(path))
        raise unknown_file(path)
    fingerprint = f" Fingerprint: {added[0].fingerprint}" if len(added) == 1 else ""
    problem = added[0].problem
    also = f"`problem: {problem}` and " if problem in ("arrays", "sudoku", "grid_mazes") else ""
    out.print(f"Use them with {also}`data_source: {name}`.{fingerprint}")


def fetch_data(problem: str, parts: Sequence[str], url: str | None, folders: Folders) -> None:
    catalog = Catalog(folders.data)
    for part, stem in archives.archives_of(problem, parts).items():
        if catalog.find(DataKey(OFFICIAL, problem, part)):
            out.print(f"{stem} is already here.")
            continue
        address = f"{(url or archives.BASE_URL).rstrip('/')}/{stem}.tar.gz"
        archive = catalog.root / f".{stem}.partial"
        with _scratch(catalog.root) as folder:
            _download(address, archive, folder)
            try:
                _import_layout(folder, OFFICIAL, catalog)
            except UserError as error:
                kept = f"The download is kept as {short_path(archive)}"
                advice = "and the same command uses it again. Delete it to download it anew."
                raise UserError(str(error), f"{kept}, {advice}") from None
        archive.unlink()
    out.print(f"Use them with `data_source: {OFFICIAL}`.")


def export_data(
    name: str, root: Path, problem: str | None, sizes: Sequence[int], count: int, folders: Folders
) -> None:
    """Write the files in a temporary folder, and move them into `root` if they replace nothing."""
    from dtsweep.datasets.easy_to_hard import write_layout

    if name == GENERATED:
        contents = _generated(problem, sizes, count)
    else:
        contents = _stored(name, problem, sizes, Catalog(folders.data))
    with _scratch(root) as folder:
        for content in contents:
            write_layout(content, folder)
        moves = {file: root / file.relative_to(folder) for file in folder.glob("*/*")}
        if taken := [target for target in moves.values() if target.exists()]:
            raise UserError(f"{taken[0]} exists. Nothing was exported. Name another folder.")
        for file, target in moves.items():
            target.parent.mkdir(exist_ok=True)
            file.rename(target)
    out.print(f"Wrote {counted(len(moves), 'file')} in {short_path(root)}.")


def list_data(folders: Folders, *, as_json: bool) -> None:
    catalog = Catalog(folders.data)
    data_sets = catalog.data_sets()
    if as_json:
        print_json([vars(data_set) for data_set in data_sets])
    elif data_sets:
        _print_data_sets(data_sets)
    else:
        out.print(
            f"Nothing is imported in {short_path(catalog.root)}. Sums and mazes need no import."
        )


def _problem_in(path: Path) -> str | None:
    """Tell the problems whose files come in several forms."""
    if folders := trm_layout.folders_in(path):
        return trm_layout.task_in(folders[0])
    return "grid_mazes" if holds_grid_mazes(path) else "sudoku" if holds_sudoku(path) else None


def _import_grid_mazes(
    path: Path, name: str, catalog: Catalog, skip_bad_rows: bool
) -> list[DataSet]:
    contents, skipped, other_ties = read_grid_mazes(path, skip_bad_rows=skip_bad_rows)
    added = catalog.add(name, contents)
    parts = listing([f"{counted(part.examples, 'maze')} as {part.part}" for part in added])
    out.print(f"Imported {parts}{_skips(skipped)}. Every label is a shortest path.")
    if other_ties:
        cause = f"Labels that break ties otherwise than Maze-Hard's: {other_ties:,}."
        out.print(f"{cause} To accept any shortest path, test with `paths: shortest`.")
    return added


def _import_puzzles(path: Path, name: str, catalog: Catalog, skip_bad_rows: bool) -> list[DataSet]:
    from dtsweep.datasets.lichess import read_puzzles

    with Progress(console=err) as bar, bar.open(path, "rb", description="Reading puzzles") as file:
        puzzles = read_puzzles(file, path, skip_bad_rows=skip_bad_rows)
    content = Content("chess", puzzles.rows, columns={"ratings": puzzles.ratings})
    added = catalog.add(name, [content])
    rated = f"rated {puzzles.ratings[0]} to {puzzles.ratings[-1]}"
    out.print(f"Imported {counted(len(puzzles.rows), 'puzzle')}, {rated}{_skips(puzzles.skipped)}.")
    return added


def _import_sudoku(path: Path, name: str, catalog: Catalog, skip_bad_rows: bool) -> list[DataSet]:
    with err.status("Reading boards"):
        rows, skipped, copies = read_sudoku(path, skip_bad_rows=skip_bad_rows)
    added = catalog.add(name, [Content("sudoku", rows, ONLY_LIST)])
    blanks, uses = rows[:, BLANKS_AT], rows[:, USE_AT]
    boards = f"{counted(len(rows), 'board')} with {blanks.min()} to {blanks.max()} blanks"
    out.print(f"Imported {boards}{_skips(skipped)}.")
    if copies:
        cause = f"Copies of an earlier board, under Sudoku's symmetries: {copies:,}."
        out.print(f"{cause} Training leaves those out, and `augment` makes its own.")
    if (uses == BoardUse.TRAINING).any():
        out.print(f"Kept for tests: {(uses == BoardUse.TESTS).sum():,}.")
    return added


def _skips(count: int) -> str:
    return f", and skipped {counted(count, 'bad row')}" if count else ""


def _import_arrays(folder: Path, name: str, catalog: Catalog, reading: ArrayFlags) -> list[DataSet]:
    with _scratch(catalog.root) as scratch:
        added = import_arrays(folder, name, catalog, scratch, reading)
    _print_data_sets(added)
    keys = [data_set.key for data_set in catalog.array_parts(added[0].name)]
    training = [key for key in keys if key.part.startswith("train")]
    repeats = {
        key: count_in_other_files(key, training, catalog) for key in keys if key not in training
    }
    for key, count in repeats.items():
        if count:
            verb = "occurs" if count == 1 else "occur"
            cause = f"{counted(count, 'example')} of {key.part} also {verb} in training."
            effect = (
                f"A test leaves them out, and is refused if they are over {STRAY_SHARE:.0%} of it."
            )
            out.print(f"{cause} {effect}", style="yellow")
    if repeats and training and not any(repeats.values()):
        out.print("No test example occurs in training.")
    return added


def _import_layout(folder: Path, name: str, catalog: Catalog) -> list[DataSet]:
    from dtsweep.datasets.easy_to_hard import read_layout

    added = catalog.add(name, read_layout(folder))
    _print_data_sets(added)
    return added


def _download(url: str, partial: Path, into: Path) -> None:
    with Progress(*Progress.get_default_columns(), DownloadColumn(), console=err) as bar:
        task = bar.add_task(url.rpartition("/")[2], total=None)
        archives.fetch(
            url, partial, into, lambda n, total: bar.update(task, completed=n, total=total)
        )


def _generated(problem: str | None, sizes: Sequence[int], count: int) -> Iterator[Content]:
    generator = PROBLEMS.get(problem or "")
    if not isinstance(generator, GeneratedProblem) or problem not in archives.ARCHIVES or not sizes:
        raise UserError("Generated data needs --problem, prefix_sums or mazes, and --size.")
    for size in sizes:
        if reason := generator.refuse_size(size):
            raise UserError(f"--size is {size}, but {reason}")
        streams = {generator.part(size, stream): stream for stream in EXPORTED_STREAMS}
        for part, stream in streams.items():
            yield Content(generator.name, generate(generator.name, size, count, stream).rows, part)


def _stored(
    name: str, problem: str | None, sizes: Sequence[int], catalog: Catalog
) -> Iterator[Content]:
    known = [data_set for data_set in catalog.data_sets() if data_set.problem in archives.ARCHIVES]
    keys = [
        data_set.key
        for data_set in known
        if data_set.name == name and problem in (None, data_set.problem)
        if not sizes or data_set.part.rpartition("-")[2] in map(str, sizes)
    ]
    if not keys:
        hint = suggest(name, [*(data_set.name for data_set in known), GENERATED])
        raise UserError(f'There are no such sums, mazes or puzzles in "{name}". {hint}')
    return map(catalog.content, keys)


def _print_data_sets(data_sets: Sequence[DataSet]) -> None:
    rows = ([d.name, d.problem, d.part, f"{d.examples:,}", d.fingerprint] for d in data_sets)
    print_table(["Name", "Problem", "Part", ">Examples", "Fingerprint"], rows)


@contextmanager
def _scratch(parent: Path) -> Iterator[Path]:
    """Make a temporary folder on the destination's disk, because the system's may be too small."""
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=parent, prefix=".") as name:
        folder = Path(name) / "files"
        folder.mkdir()
        yield folder
