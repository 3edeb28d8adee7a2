"""Finding the mistakes in a spec's `search` section."""

from collections.abc import Iterator, Sequence

from dtcore.config.evaluation import MAX_ITERATIONS
from dtcore.data import Selection
from dtcore.problems import SizedProblem, problem_of
from dtcore.problems.difficulty import Window
from dtsweep.cells import listed_tests, overlaps
from dtsweep.cells.blueprints import Blueprint, confirming_seeds, seed_list
from dtsweep.cells.build import resolve
from dtsweep.cells.checks import CHECKED_EFFECTS, OBJECTIVE, cell_mistakes, evaluation_mistakes
from dtsweep.cells.listed_tests import list_mistakes
from dtsweep.search.space import Space
from dtsweep.seen.ancestry import ExamplesUsed
from dtsweep.spec.document import Mistake, dotted
from dtsweep.spec.load import LoadedSpec
from dtsweep.spec.schema import EvaluationSpec, Next, Search
from dtsweep.store.catalog import Catalog
from dtsweep.text.words import assignments, show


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
        corners = [corner for space in spaces for corner in space.corners_of(*CHECKED_EFFECTS)]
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
            named = {name for each in blueprint.constraints for name in each.names}
            if broken := blueprint.broken_constraint():
                if named & blueprint.space.keys() <= guess.keys():
                    yield key, f"does not meet {dotted(broken)}. Change one of them."
                continue
            for place, sentence in cell_mistakes(blueprint, catalog):
                yield key, f"cannot run: {dotted(place)} {sentence}"


def objective_mistakes(
    objective: EvaluationSpec, blueprints: list[Blueprint], catalog: Catalog
) -> Iterator[Mistake]:
    """Check a search's objective. `blueprints` are the space's extremes, which bound the rest."""
    if objective.allow_overlap:
        yield (*OBJECTIVE, "allow_overlap"), "would let the search see its data. Remove it."
    if objective.metrics:
        yield (*OBJECTIVE, "metrics"), "belongs under evaluate. The objective's own key is metric."
    if objective.checkpoint not in ("best", "last"):
        yield (*OBJECTIVE, "checkpoint"), "must be best or last, which a sample has at every rung."
        return
    tested: dict[int, Window] = {}
    for blueprint in blueprints:
        problem = blueprint.stated["problem"][0]
        if found := list(list_mistakes(OBJECTIVE, objective, problem)):
            yield from found
            continue
        for entry in listed_tests.one_for_each_size(objective, problem):
            yield from _in_objective(entry, blueprint, tested, catalog)


def _in_objective(
    objective: EvaluationSpec, blueprint: Blueprint, tested: dict[int, Window], catalog: Catalog
) -> Iterator[Mistake]:
    """`tested` gathers the span of each evaluation's windows over the blueprints."""
    settings = blueprint.settings()
    chosen = resolve(objective, settings, "search", catalog).selection
    if objective.data is None or isinstance(objective.data, Next):
        sized = isinstance(problem_of(settings), SizedProblem)
        form = "a harder size, such as 64" if sized else "a fixed window, [start, stop]"
        yield (*OBJECTIVE, "data"), f"must be the same for every sample. Use {form}."
        return
    yield from evaluation_mistakes(OBJECTIVE, objective, chosen, blueprint, catalog)
    if (listed_tests.iterations_of(objective, chosen.difficulty) or 0) > MAX_ITERATIONS:
        yield (*OBJECTIVE, "iterations"), f"comes to over {MAX_ITERATIONS:,}. Lower it."
    for index, (key, entry) in enumerate(blueprint.each_size(blueprint.evaluate)):
        test = resolve(entry, settings, "test", catalog).selection
        if test.source == chosen.source and _spans(index, test, chosen, tested):
            yield (*OBJECTIVE, "data"), f"overlaps what {dotted(key)} may test on. Move it."
        elif cause := overlaps.overlap(test, [ExamplesUsed(chosen, "objective", "the")], catalog):
            yield (*key, "data"), f"{cause} Choose other examples, or fewer for each of the two."


def _spans(index: int, test: Selection, objective: Selection, tested: dict[int, Window]) -> bool:
    """Whether the objective lies between the windows that a test has at the space's extremes."""
    window, target = test.difficulty, objective.difficulty
    if not (isinstance(window, Window) and isinstance(target, Window)):
        return False
    before = tested.get(index, window)
    tested[index] = widest = Window(min(before.start, window.start), max(before.stop, window.stop))
    return widest.start < target.stop and target.start < widest.stop
