"""Problems that read arrays: what a blueprint takes from its data set, and what may not fit it."""

from collections.abc import Iterator
from dataclasses import replace

from dtcore.config import Settings
from dtcore.config.parts import part
from dtcore.config.settings import GENERATED
from dtcore.data import Selection
from dtcore.problems import Arrays
from dtcore.problems.arrays import Layout
from dtsweep.cells.blueprints import Blueprint
from dtsweep.cells.pooled_data import with_pools
from dtsweep.spec.document import Key, Mistake
from dtsweep.spec.load import LoadedSpec
from dtsweep.spec.schema import EvaluationSpec, Several
from dtsweep.store.catalog import IMPORTABLE, Catalog
from dtsweep.store.ids import idle
from dtsweep.text.errors import UserError, suggest
from dtsweep.text.words import listing


def with_layouts(
    blueprints: list[Blueprint], loaded: LoadedSpec, catalog: Catalog
) -> list[Blueprint]:
    """By default it trains on the set's smallest size, and is tested on every size."""
    found = []
    for each in blueprints:
        if not issubclass(kind := part("problem", each.settings().problem), Arrays):
            found.append(each)
            continue
        source = each.settings().data_source
        if not each.borrows:
            if not (layout := catalog.layout(source)) or not layout.sizes("train"):
                raise UserError(
                    loaded.document.say(each.origin("data_source"), _absent(source, catalog))
                )
            smallest = {"train_data": (layout.sizes("train")[0], each.origin("data_source"))}
            stated = each.stated if "train_data" in kind.defaults else smallest | each.stated
            each = replace(each, stated=stated, layout=layout.as_text())
        tests = {
            key: _on_test_files(entry, source, catalog) for key, entry in each.evaluate.items()
        }
        found.append(replace(each, evaluate=tests))
    return with_pools(found, loaded, catalog)


def _on_test_files(entry: EvaluationSpec, source: str, catalog: Catalog) -> EvaluationSpec:
    layout = catalog.layout(entry.data_source or source)
    if entry.data is not None or not layout or not layout.sizes("test"):
        return entry
    return entry.model_copy(update={"data": Several(tuple(layout.sizes("test")))})


def misfits(chosen: Selection, settings: Settings, key: Key, catalog: Catalog) -> Iterator[Mistake]:
    """Why a run cannot take these arrays. They may be of another data set than its own."""
    if not (layout := catalog.layout(chosen.source)):
        yield key, _absent(chosen.source, catalog)
        return
    own, split = Layout.of(settings.layout), chosen.part.partition("-")[0]
    its, known = (each.form.get("vocabulary") or 0 for each in (layout, own))
    if (shape := layout.shapes.get(chosen.part)) is None:
        sizes = listing(list(map(str, layout.sizes(split))), 20) or "none"
        yield (
            key,
            f'needs {chosen.part}.npz, but the {split} sizes of "{chosen.source}" are {sizes}.',
        )
    elif (layout.channels, len(shape)) != (own.channels, len(next(iter(own.shapes.values())))):
        yield (
            key,
            f'is of "{chosen.source}", whose inputs have other channels or axes than the run\'s.',
        )
    elif (bool(layout.form), layout.form.get("tolerance") is None) != (
        bool(own.form),
        own.form.get("tolerance") is None,
    ):
        yield key, f'is of "{chosen.source}", whose examples have another form than the run\'s.'
    elif bool(its) != bool(known) or its > known:
        yield key, f"has {its or 'no'} tokens, but the run's net has {known or 'none'}."
    elif layout.classes > own.classes:
        yield key, f"has {layout.classes} classes, but the run's net has {own.classes}."
    elif "patch_size" not in idle(settings) and any(side % settings.patch_size for side in shape):
        cause = f"patches of {settings.patch_size} do not tile the positions {tuple(shape)}"
        yield key, f"is {chosen.data}, but {cause}. Use another patch_size."


def _absent(source: str, catalog: Catalog) -> str:
    known = sorted({each.name for each in catalog.data_sets() if each.problem == Arrays.name})
    way = IMPORTABLE[Arrays.name].format(name="NAME" if source == GENERATED else source)
    cause = (
        "needs a data_source"
        if source == GENERATED
        else f'is "{source}", which has no training arrays in {catalog.root}'
    )
    return f"{cause}. {suggest(source, known) if known else way}"
