"""Problems whose data set has many sizes in one list: the defaults that come from it."""

from dataclasses import replace

from dtcore.config.parts import part
from dtcore.config.settings import GENERATED
from dtcore.data import Selection, split_selections
from dtcore.problems import PooledProblem
from dtcore.problems.difficulty import Span
from dtsweep.cells.blueprints import Blueprint
from dtsweep.spec.load import LoadedSpec
from dtsweep.spec.schema import EvaluationSpec
from dtsweep.store.catalog import Catalog, key_of
from dtsweep.text.errors import UserError


def with_pools(
    blueprints: list[Blueprint], loaded: LoadedSpec, catalog: Catalog
) -> list[Blueprint]:
    """By default it trains on all the set, and is tested on any examples that are kept for that."""
    found = []
    for each in blueprints:
        if not issubclass(part("problem", each.settings().problem), PooledProblem):
            found.append(each)
            continue
        train = split_selections(replace(each.settings(), train_examples=5))[0]
        each = each if each.borrows else _on_all(each, train, loaded, catalog)
        tests = {key: _on_tests(entry, train, catalog) for key, entry in each.evaluate.items()}
        found.append(replace(each, evaluate=tests))
    return found


def _on_all(each: Blueprint, train: Selection, loaded: LoadedSpec, catalog: Catalog) -> Blueprint:
    origin, count = each.origin("data_source"), each.settings().train_examples
    if catalog.count(train) is None:
        if count:
            return each
        way = catalog.how_to_get(key_of(train))
        raise UserError(loaded.document.say(origin, f"needs an imported data set. {way}"))
    sizes = catalog.sizes(train)
    largest = each.settings().train_data if "train_data" in each.stated else max(sizes, default=1)
    available = sum(own for size, own in sizes.items() if size <= largest)
    stated = {"train_data": (largest, origin)} | each.stated
    if not count:
        stated["train_examples"] = (max(5, available), each.origin("train_data", "data_source"))
    return replace(each, stated=stated)


def _on_tests(entry: EvaluationSpec, train: Selection, catalog: Catalog) -> EvaluationSpec:
    test = replace(train, source=entry.data_source or train.source, stream="test")
    if entry.data is not None or test.source == GENERATED or catalog.count(test) is None:
        return entry
    sizes = catalog.sizes(test)
    if test.source == train.source and not catalog.keeps_tests_apart(test):
        return entry
    return entry.model_copy(update={"data": Span(min(sizes), max(sizes))})
