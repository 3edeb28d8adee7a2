"""What a search spent on each of its winners, and which cells of later sweeps are those winners."""

from collections.abc import Sequence
from dataclasses import replace

from dtcore.config import Settings
from dtsweep.store.ids import canonical_settings
from dtsweep.store.store import Store, read_record
from dtsweep.store.sweep_records import Cell, Sweep, Tuning


def tuning_of(cell: Cell, sweep: Sweep) -> Tuning | None:
    """Return how the cell's settings were chosen. `sweep` must have been read with its samples."""
    if cell.sample is None:
        return cell.tuning
    cells = sweep.samples_of(cell.sample.study)
    drawn = [other.sample.parameters for other in cells]
    names = tuple(dict.fromkeys(name for parameters in drawn for name in parameters))
    return Tuning(
        search=sweep.name,
        samples=max(1, len(cells)),
        epochs=sum(len(other.runs) * other.sample.epochs_done for other in cells),
        always_drawn=tuple(name for name in names if all(name in each for each in drawn)),
        ever_drawn=names,
    )


def with_tunings(cells: Sequence[Cell], store: Store) -> list[Cell]:
    """Mark each cell of a grid that has the very settings of a stored search's winner."""
    winners: dict[str, tuple[str, Cell]] = {}
    for name in store.search_names() if cells else ():
        search = read_record(store.version_files(name)[0], Sweep, quiet=True)
        winners |= {
            _key(cell.settings): (name, cell)
            for cell in (search.cells if search else ())
            if cell.sample
        }

    def marked(cell: Cell) -> Cell:
        if not winners or _key(cell.settings) not in winners:
            return cell
        name, winner = winners[_key(cell.settings)]
        return replace(cell, tuning=tuning_of(winner, store.sweep(name)))

    return list(map(marked, cells))


def _key(settings: Settings) -> str:
    return str((canonical_settings(settings), settings.init_from))
