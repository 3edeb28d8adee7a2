"""Check that the examples which a cell asks for exist, and that its net can take them."""

from collections.abc import Iterator

from dtcore.config import Settings
from dtcore.config.settings import GENERATED
from dtcore.data import Selection
from dtcore.problems import Arrays, CorpusProblem, GeneratedProblem, PooledProblem
from dtcore.problems.arrays import Layout
from dtsweep.spec.document import Key, Mistake
from dtsweep.store.catalog import IMPORTABLE, Catalog, data_key
from dtsweep.store.ids import unread_settings
from dtsweep.text.errors import suggest
from dtsweep.text.words import listing

MAX_GENERATED_POSITIONS = 2**35


def data_mistakes(
    selection: Selection, size_key: Key, source_key: Key, count_key: Key, catalog: Catalog
) -> Iterator[Mistake]:
    problem, source, difficulty = selection.problem_object, selection.source, selection.difficulty
    size, words = difficulty.size, difficulty.in_words(problem)
    if source == GENERATED and not isinstance(problem, GeneratedProblem):
        cause = f"{selection.problem} takes an imported data set's name"
        yield source_key, f'is "{source}", but {cause}.'
    elif source != GENERATED and data_key(selection).problem not in IMPORTABLE:
        yield source_key, f'is "{source}", but {selection.problem} takes "{GENERATED}".'
    elif size and selection.count * problem.positions(size) > MAX_GENERATED_POSITIONS:
        cause = f"asks for {selection.count:,} examples of {words}, which will not fit in memory."
        yield size_key, f"{cause} Use fewer or smaller ones."
    if source == GENERATED or not (stored := catalog.find(data_key(selection))):
        return
    available = catalog.count(selection) or 0
    has = f'"{stored.name}" has {available:,}'
    if not size:
        if difficulty.largest > stored.examples:
            yield size_key, f"reaches example {difficulty.largest:,}, but {has}. Lower it."
    elif isinstance(problem, CorpusProblem):
        if (needed := problem.smallest_corpus(size)) > stored.examples:
            yield size_key, f"needs a text of {needed:,} bytes, but {has}. Use shorter passages."
    elif not available and isinstance(problem, PooledProblem):
        sizes = catalog.sizes(selection)
        there = f"only {problem.describe_range(min(sizes), max(sizes))}" if sizes else "none"
        yield size_key, f'asks for {words}, but "{stored.name}" has {there}.'
    elif (needed := selection.skip + selection.count) > available:
        yield count_key, f"needs {needed:,} examples of {words}, but {has}. Lower it."


def why_arrays_misfit(selection: Selection, settings: Settings, catalog: Catalog) -> str | None:
    """Say why the run's net cannot take these arrays, which may be of another data set."""
    source = selection.source
    if not (layout := catalog.layout(source)):
        return why_no_arrays(source, catalog)
    if (shape := layout.shapes.get(selection.part)) is None:
        split = selection.part.partition("-")[0]
        sizes = listing(list(map(str, layout.sizes(split))), 20) or "none"
        return f'needs {selection.part}.npz, but the {split} sizes of "{source}" are {sizes}.'
    trained = Layout.of(settings.layout)
    axes = len(next(iter(trained.shapes.values())))
    if layout.channels != trained.channels or len(shape) != axes:
        return f'is of "{source}", whose inputs have other channels or axes than the run\'s.'
    forms = {(bool(form), form.get("tolerance") is None) for form in (layout.form, trained.form)}
    if len(forms) > 1:
        return f'is of "{source}", whose examples have another form than the run\'s.'
    tokens, net_tokens = layout.form.get("vocabulary") or 0, trained.form.get("vocabulary") or 0
    if bool(tokens) != bool(net_tokens) or tokens > net_tokens:
        return f"has {tokens or 'no'} tokens, but the run's net has {net_tokens or 'none'}."
    if layout.classes > trained.classes:
        return f"has {layout.classes} classes, but the run's net has {trained.classes}."
    if "patch_size" not in unread_settings(settings) and any(
        side % settings.patch_size for side in shape
    ):
        cause = f"patches of {settings.patch_size} do not tile the positions {tuple(shape)}"
        return f"is {selection.data}, but {cause}. Use another patch_size."
    return None


def why_no_arrays(source: str, catalog: Catalog) -> str:
    names = sorted({data.name for data in catalog.data_sets() if data.problem == Arrays.name})
    how_to_import = IMPORTABLE[Arrays.name].format(name="NAME" if source == GENERATED else source)
    way_out = suggest(source, names) if names else how_to_import
    if source == GENERATED:
        return f"needs a data_source. {way_out}"
    return f'is "{source}", which has no training arrays in {catalog.root}. {way_out}'
