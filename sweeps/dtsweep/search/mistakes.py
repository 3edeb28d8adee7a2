"""Finding the mistakes in a spec's `search` section."""

from collections.abc import Iterator, Sequence

from dtcore.mistakes import RELATED
from dtsweep.datasets.catalog import Catalog
from dtsweep.grid.blueprints import confirming_seeds, seed_list
from dtsweep.grid.mistakes import mistakes, objective_mistakes
from dtsweep.search.space import Space
from dtsweep.spec.document import Mistake, dotted
from dtsweep.spec.load import LoadedSpec
from dtsweep.spec.schema import Search
from dtsweep.words import assignments, show


def search_mistakes(
    loaded: LoadedSpec, spaces: Sequence[Space], catalog: Catalog, *, cells_run: bool
) -> Iterator[Mistake]:
    """The objective and the guesses are tried only if the cells themselves can run."""
    if (search := loaded.spec.search) is None:
        return
    yield from (found := [mistake for space in spaces for mistake in space.mistakes()])
    if set(confirming_seeds(loaded.spec)) & set(seed_list(loaded.spec.seeds)):
        yield ("search", "confirm", "seeds"), "has a seed that the search uses. Choose fresh ones."
    if len(search.start) > search.samples:
        cause = f"has {len(search.start)} entries, but samples is {search.samples}."
        yield ("search", "start"), f"{cause} Raise that."
    if cells_run and not found:
        corners = [corner for space in spaces for corner in space.corners(RELATED)]
        yield from objective_mistakes(search.objective, corners, catalog)
        yield from _in_guesses(search, spaces, set(loaded.overrides), catalog)


def _in_guesses(
    search: Search, spaces: Sequence[Space], overridden: set[str], catalog: Catalog
) -> Iterator[Mistake]:
    for index, whole in enumerate(search.start):
        key, guess = ("search", "start", index), {n: whole[n] for n in whole.keys() - overridden}
        strays = []
        for name, value in guess.items():
            ranges = [each for space in spaces for each in space.ranges.get(name, ())]
            if not ranges:
                strays.append(((*key, name), "is not searched. Give it a range, or remove it."))
            elif not any(value in each for each in ranges):
                cause = f"is {show(value)}, which is not within {ranges[0].text}."
                strays.append(((*key, name), f"{cause} Change one of them."))
        yield from strays
        drawn = [space.blueprint.drawn(d) for space in spaces if (d := space.with_guess(guess))]
        if guess and not strays and not drawn:
            yield key, f"is {assignments(guess)}, which no sample can have. See each `when`."
        for blueprint in drawn:
            for place, sentence in mistakes(blueprint, catalog):
                yield key, f"cannot run: {dotted(place)} {sentence}"
