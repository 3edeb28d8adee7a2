"""Finding the mistakes in a spec's `search` section."""

from collections.abc import Iterator, Sequence

from dtcore.config.evaluation import MAX_ITERATIONS
from dtcore.data import Selection
from dtcore.problems import SizedProblem, problem_of
from dtcore.problems.difficulty import Window
from dtsweep.cells import listed_tests, overlaps
from dtsweep.cells.blueprints import Blueprint
from dtsweep.cells.build import resolve_test
from dtsweep.cells.checks import CHECKED_EFFECTS, OBJECTIVE, cell_mistakes, evaluation_mistakes
from dtsweep.cells.listed_tests import list_mistakes
from dtsweep.cells.seeds import seed_list
from dtsweep.search.space import Space
from dtsweep.seen.ancestry import ExamplesUsed
from dtsweep.spec.document import Mistake, dotted
from dtsweep.spec.field_types import NextPuzzles
from dtsweep.spec.load import LoadedSpec
from dtsweep.spec.schema import EvaluationSpec, Search
from dtsweep.store.catalog import Catalog
from dtsweep.text.words import assignments, show


def search_mistakes(
    loaded: LoadedSpec, spaces: Sequence[Space], catalog: Catalog, *, cells_run: bool
) -> Iterator[Mistake]:
    """Check the section. The objective and `start` are checked only if the cells can run."""
    if (search := loaded.spec.search) is None:
        return
    space_mistakes = [mistake for space in spaces for mistake in space.mistakes()]
    yield from space_mistakes
    listed = search.confirm.seeds if search.confirm else None
    if isinstance(listed, tuple) and set(listed) & set(seed_list(loaded.spec.seeds)):
        yield ("search", "confirm", "seeds"), "has a seed that the search uses. Choose fresh ones."
    if search.samples and len(search.start) > search.samples:
        cause = f"has {len(search.start)} entries, but samples is {search.samples}."
        yield ("search", "start"), f"{cause} Raise search.samples."
    if cells_run and not space_mistakes:
        corners = [corner for space in spaces for corner in space.corners_of(*CHECKED_EFFECTS)]
        yield from objective_mistakes(search.objective, corners, catalog)
        yield from _guess_mistakes(search, spaces, set(loaded.overrides), catalog)


def _guess_mistakes(
    search: Search, spaces: Sequence[Space], overridden: set[str], catalog: Catalog
) -> Iterator[Mistake]:
    """Check each guess in `search.start`, without the settings that `--set` overrides."""
    for index, entry in enumerate(search.start):
        key = ("search", "start", index)
        guess = {name: value for name, value in entry.items() if name not in overridden}
        mistakes = []
        for name, value in guess.items():
            ranges = [parameter for space in spaces for parameter in space.ranges.get(name, ())]
            if not ranges:
                mistakes.append(((*key, name), "is not searched. Give it a range, or remove it."))
            elif not any(value in parameter for parameter in ranges):
                cause = f"is {show(value)}, which is not within {ranges[0].text}."
                mistakes.append(((*key, name), f"{cause} Change one of them."))
        yield from mistakes
        drawn = [space.blueprint.drawn(d) for space in spaces if (d := space.with_guess(guess))]
        if guess and not mistakes and not drawn:
            yield key, f"is {assignments(guess)}, which no sample can have. Check each `when`."
        for blueprint in drawn:
            constrained = {name for rule in blueprint.constraints for name in rule.names}
            if broken := blueprint.broken_constraint():
                if constrained & blueprint.space.keys() <= guess.keys():
                    yield key, f"does not meet {dotted(broken)}. Change one of them."
                continue
            for place, sentence in cell_mistakes(blueprint, catalog):
                yield key, f"cannot run: {dotted(place)} {sentence}"


def objective_mistakes(
    objective: EvaluationSpec, blueprints: list[Blueprint], catalog: Catalog
) -> Iterator[Mistake]:
    """Check a search's objective. `blueprints` are the space's extremes, which bound the rest."""
    if objective.allow_overlap:
        yield (*OBJECTIVE, "allow_overlap"), "would score samples on training data. Remove it."
    if objective.metrics:
        yield (*OBJECTIVE, "metrics"), "belongs under evaluate. Did you mean `metric`?"
    if objective.checkpoint not in ("best", "last"):
        yield (*OBJECTIVE, "checkpoint"), "must be best or last, as samples may be pruned early."
        return
    test_windows: dict[int, Window] = {}
    for blueprint in blueprints:
        problem = blueprint.stated["problem"][0]
        if mistakes := list(list_mistakes(OBJECTIVE, objective, problem)):
            yield from mistakes
            continue
        for entry in listed_tests.one_for_each_size(objective, problem):
            yield from _size_mistakes(entry, blueprint, test_windows, catalog)


def _size_mistakes(
    objective: EvaluationSpec, blueprint: Blueprint, windows: dict[int, Window], catalog: Catalog
) -> Iterator[Mistake]:
    """Check one size of the objective. `windows` grows to cover each test in every blueprint."""
    settings = blueprint.settings()
    selection = resolve_test(objective, settings, "search", catalog).selection
    if objective.data is None or isinstance(objective.data, NextPuzzles):
        sized = isinstance(problem_of(settings), SizedProblem)
        form = "a harder size, such as 64" if sized else "a fixed window, [start, stop]"
        yield (*OBJECTIVE, "data"), f"must be the same for every sample. Use {form}."
        return
    yield from evaluation_mistakes(OBJECTIVE, objective, selection, blueprint, catalog)
    if (listed_tests.iterations_of(objective, selection.difficulty) or 0) > MAX_ITERATIONS:
        yield (*OBJECTIVE, "iterations"), f"comes to over {MAX_ITERATIONS:,}. Lower it."
    for index, (key, entry) in enumerate(blueprint.split_entries(blueprint.evaluate)):
        test = resolve_test(entry, settings, "test", catalog).selection
        used = ExamplesUsed(selection, "objective", "the")
        if test.source == selection.source and _may_overlap(index, test, selection, windows):
            yield (*OBJECTIVE, "data"), f"overlaps what {dotted(key)} may test on. Move it."
        elif cause := overlaps.overlap(test, [used], catalog):
            yield (*key, "data"), f"{cause} Choose other examples, or fewer for each of the two."


def _may_overlap(
    index: int, test: Selection, objective: Selection, windows: dict[int, Window]
) -> bool:
    """Widen the test's entry in `windows`, and return whether it then overlaps the objective."""
    window, target = test.difficulty, objective.difficulty
    if not (isinstance(window, Window) and isinstance(target, Window)):
        return False
    before = windows.get(index, window)
    windows[index] = widest = Window(min(before.start, window.start), max(before.stop, window.stop))
    return widest.start < target.stop and target.start < widest.stop
