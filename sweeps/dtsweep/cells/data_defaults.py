"""Fill in the defaults that come from an imported data set: what to train and test on."""

from dataclasses import replace

from dtcore.config.parts import part
from dtcore.config.settings import GENERATED
from dtcore.data import Selection, split_selections
from dtcore.problems import Arrays, PooledProblem
from dtcore.problems.difficulty import Span
from dtsweep.cells.blueprints import Blueprint, SpecValueError
from dtsweep.cells.data_checks import why_no_arrays
from dtsweep.spec.field_types import Several
from dtsweep.spec.load import LoadedSpec
from dtsweep.store.catalog import Catalog, data_key
from dtsweep.text.errors import UserError


def with_data_defaults(
    blueprints: list[Blueprint], loaded: LoadedSpec, catalog: Catalog
) -> list[Blueprint]:
    def filled(blueprint: Blueprint) -> Blueprint:
        problem = part("problem", blueprint.settings().problem)
        if issubclass(problem, Arrays):
            return _from_arrays(blueprint, problem, catalog)
        return _from_pool(blueprint, catalog) if issubclass(problem, PooledProblem) else blueprint

    try:
        return [filled(blueprint) for blueprint in blueprints]
    except SpecValueError as error:
        raise UserError(loaded.document.say(*error.args)) from None


def _from_arrays(blueprint: Blueprint, problem: type[Arrays], catalog: Catalog) -> Blueprint:
    """Train on the data set's smallest size, and test on every size that has a test file."""
    source, key = blueprint.settings().data_source, blueprint.origin("data_source")
    if not blueprint.source:
        if not (layout := catalog.layout(source)) or not layout.sizes("train"):
            raise SpecValueError(key, why_no_arrays(source, catalog))
        stated = blueprint.stated
        if "train_data" not in problem.defaults:
            stated = {"train_data": (layout.sizes("train")[0], key)} | stated
        blueprint = replace(blueprint, stated=stated, layout=layout.as_text())
    tests = dict(blueprint.evaluate)
    for key, entry in blueprint.evaluate.items():
        layout = catalog.layout(entry.data_source or source)
        if entry.data is None and layout and layout.sizes("test"):
            tests[key] = entry.model_copy(update={"data": Several(tuple(layout.sizes("test")))})
    return replace(blueprint, evaluate=tests)


def _from_pool(blueprint: Blueprint, catalog: Catalog) -> Blueprint:
    """Train on all of a list of many sizes, and test on all sizes of any separate test examples."""
    any_count = replace(blueprint.settings(), train_examples=5, held_out=None)
    train = split_selections(any_count)[0]
    if not blueprint.source:
        blueprint = _train_on_all(blueprint, train, catalog)
    tests = dict(blueprint.evaluate)
    for key, entry in blueprint.evaluate.items():
        test = replace(train, source=entry.data_source or train.source, stream="test")
        if entry.data is not None or test.source == GENERATED or catalog.count(test) is None:
            continue
        if test.source != train.source or catalog.keeps_tests_apart(test):
            sizes = catalog.sizes(test)
            tests[key] = entry.model_copy(update={"data": Span(min(sizes), max(sizes))})
    return replace(blueprint, evaluate=tests)


def _train_on_all(blueprint: Blueprint, train: Selection, catalog: Catalog) -> Blueprint:
    settings, key = blueprint.settings(), blueprint.origin("data_source")
    if catalog.count(train) is None:
        if settings.train_examples:
            return blueprint
        way_out = catalog.how_to_get(data_key(train))
        raise SpecValueError(key, f"needs an imported data set. {way_out}")
    counts = catalog.sizes(train)
    largest = settings.train_data if "train_data" in blueprint.stated else max(counts, default=1)
    stated = {"train_data": (largest, key)} | blueprint.stated
    if not settings.train_examples:
        total = sum(count for size, count in counts.items() if size <= largest)
        stated["train_examples"] = (max(5, total), blueprint.origin("train_data", "data_source"))
    return replace(blueprint, stated=stated)
