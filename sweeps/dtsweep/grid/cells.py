"""From a blueprint to a cell: its evaluations and probes made concrete, and its runs named."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from dtcore.config import CONFIDENCE, PATIENCE, ProbeOptions, Restarts, Settings
from dtcore.data import Selection, split_selections
from dtcore.parts import method_of, part
from dtcore.problems import problem_of
from dtcore.problems.base import Stream
from dtsweep.datasets.catalog import Catalog
from dtsweep.grid.blueprints import Blueprint
from dtsweep.grid.class_mistakes import metric_code, with_dependencies
from dtsweep.grid.held_out import held_out
from dtsweep.grid.lengths import Length, automatic
from dtsweep.grid.nets import facts_of
from dtsweep.grid.reuse import reusable_id, what_changed
from dtsweep.grid.sizes import checkpoint_words, iterations_of, one_for_each_size
from dtsweep.seen.contents import may_share
from dtsweep.seen.unseen import lessons_for
from dtsweep.spec.schema import EvaluationSpec, MeasurementSpec, Next, ProbeSpec, Several, Span
from dtsweep.store import migrate
from dtsweep.store.identity import measurement_id, run_id
from dtsweep.store.records import Cell, Evaluation, Probe, Weights
from dtsweep.store.store import Store
from dtsweep.words import counted, show

GENERATED_EXAMPLES = 1000
SOLVING_ITERATIONS = 50
PROBE_TITLES = {
    "alignment": "Alignment",
    "bit_flip": "Bit flip",
    "convergence": "Convergence",
    "zeros": "Zeroed state",
    "swap": "Swapped state",
    "noise": "Noise",
}

Wanted = TypeVar("Wanted", Evaluation, Probe)


def build_cell(
    blueprint: Blueprint,
    seeds: Sequence[int],
    catalog: Catalog,
    *,
    objective: EvaluationSpec | None = None,
    rivals: Sequence[Settings] = (),
    tests: bool = True,
) -> Cell:
    """Name a blueprint's runs and measurements. An `objective` gives its first evaluations.

    `rivals` are the extremes of a search's space, with which an `auto` objective shares its cap.
    """
    settings, borrowed = blueprint.settings(), blueprint.borrows
    settings = settings if borrowed else with_dependencies(settings, catalog)
    fast = blueprint.resources.fast
    sizes = one_for_each_size(objective, settings.problem) if objective else []
    objectives = [_objective(each, settings, rivals, catalog) for each in sizes]
    evaluations = resolve_tests(blueprint, settings, catalog) if tests else []
    evaluations = [*objectives, *(_guarded(each, blueprint, objectives) for each in evaluations)]
    evaluations = [replace(e, code=metric_code(settings, e.metrics, catalog)) for e in evaluations]
    probes = resolve_probes(blueprint, settings, catalog) if tests else []

    def named(wanted: Wanted) -> Wanted:
        examples, wanted = catalog.fingerprint(wanted.selection), replace(wanted, fast=fast)
        return replace(wanted, id=examples and measurement_id(wanted, examples, settings))

    if borrowed:
        runs, parents = borrowed.runs, borrowed.parents
    else:
        data = catalog.run_fingerprint(settings)
        parents = {seed: blueprint.parents[seed].id for seed in seeds if blueprint.parents}
        each_run = {s: replace(settings, seed=s, init_from=parents.get(s)) for s in seeds}
        store = blueprint.ancestry.store
        runs = {s: data and _run_id(run, data, store, catalog, fast) for s, run in each_run.items()}
    return Cell(
        arm=blueprint.arm,
        axes=blueprint.axes,
        settings=settings,
        runs=runs,
        evaluations=tuple(named(each) for each in evaluations),
        probes=tuple(named(each) for each in probes),
        resources=blueprint.resources,
        trains=not borrowed,
        imported=bool(borrowed and borrowed.imported),
        parents=parents,
        keep_epochs=tuple(n for n in blueprint.keep_epochs if tests and n < settings.epochs),
        net=facts_of(settings),
    )


def _run_id(settings: Settings, data: str, store: Store, catalog: Catalog, fast: bool) -> str:
    """The run's id, or the one that it is stored under."""
    earlier = migrate.earlier_run_ids(
        settings, store.code, partial(catalog.run_fingerprint, settings)
    )
    for stored in earlier if fast else ():
        run = store.run(stored)
        is_alike = (record := run.record()) and migrate.trained_alike(record.settings, settings)
        if is_alike and not what_changed(run, settings, catalog):
            return stored
    return reusable_id(run_id(settings, data, fast=fast), settings, store, catalog)


def _objective(
    entry: EvaluationSpec, settings: Settings, rivals: Sequence[Settings], catalog: Catalog
) -> Evaluation:
    test = resolve(entry, settings, "search", catalog)
    if iterations_of(entry, test.selection.data) is None:
        caps = (automatic(each, test.selection.data).most for each in (settings, *rivals))
        test = replace(test, most=max(filter(None, caps), default=None))
    return replace(test, name=f"objective: {test.name}", repeats="unchecked")


def _guarded(test: Evaluation, blueprint: Blueprint, objectives: list[Evaluation]) -> Evaluation:
    """The test, with what it must keep clear of."""
    run, ancestry = blueprint.first_run(), blueprint.ancestry
    own = [each.selection for each in objectives]
    chosen_on = dict.fromkeys(own + [choice.selection for choice in ancestry.choices(run)])
    test = replace(test, chosen_on=tuple(s for s in chosen_on if may_share(test.selection, s)))
    at_risk = lessons_for(test, ancestry.lessons(run, test.checkpoint))
    return test if at_risk else replace(test, repeats="impossible")


def can_be_probed(settings: Settings) -> bool:
    model = part("model", settings.model)
    return bool(model.iterates) and not model.reads_tokens


def resolve_tests(blueprint: Blueprint, settings: Settings, catalog: Catalog) -> list[Evaluation]:
    entries = [entry for _, entry in blueprint.each_size(blueprint.evaluate)]
    return _told_apart(entries, [resolve(each, settings, "test", catalog) for each in entries])


def resolve_probes(blueprint: Blueprint, settings: Settings, catalog: Catalog) -> list[Probe]:
    entries = [
        entry for _, entry in blueprint.each_size(blueprint.probes) if can_be_probed(settings)
    ]
    return _told_apart(entries, [_probe(each, settings, catalog) for each in entries])


def resolve(
    entry: EvaluationSpec, settings: Settings, stream: Stream, catalog: Catalog
) -> Evaluation:
    selection, words = _select(entry, settings, stream, catalog)
    patience = entry.patience or PATIENCE
    confidence = CONFIDENCE if entry.confidence is None else entry.confidence
    settled = "until settled" + f" for {patience}" * (patience != PATIENCE)
    settled += f" at {show(confidence)}" * (confidence != CONFIDENCE)
    if rule := {"max_confidence": "most confident answer", "settled": settled}.get(entry.rule):
        words.insert(len(words) - (entry.checkpoint != "best"), rule)
    if restarts := restarts_of(entry):
        words.insert(len(words) - (entry.checkpoint != "best"), _restarts_in_words(restarts))
    asked = iterations_of(entry, selection.data)
    length = Length(asked) if asked else automatic(settings, selection.data)
    return Evaluation(
        id=None,
        name=entry.name or ", ".join(words),
        selection=selection,
        iterations=length.iterations,
        most=length.most,
        precision=entry.precision,
        repeats="allowed" if entry.allow_overlap else "left out",
        rule=entry.rule,
        checkpoint=_weights(entry, settings),
        patience=patience,
        confidence=confidence,
        metrics=entry.metrics,
        restarts=restarts,
    )


def restarts_of(entry: EvaluationSpec) -> Restarts | None:
    """Noise without a count is one noisy run."""
    if (entry.restarts or 1) == 1 and not entry.noise:
        return None
    given = {name: getattr(entry, name) for name in ("noise", "noise_every", "choose")}
    return Restarts(entry.restarts or 1, **{n: v for n, v in given.items() if v is not None})


def _restarts_in_words(own: Restarts) -> str:
    words = f"noise {show(own.noise)}" + f" every {own.noise_every}" * bool(own.noise_every)
    if own.count == 1:
        return words
    choice = "vote" if own.choose == "vote" else own.choose.replace("confident", "most confident")
    usual = (own.noise, own.noise_every) == (Restarts.noise, None)
    return f"{choice} of {own.count:,} restarts" + f", {words}" * (not usual)


def _weights(entry: EvaluationSpec, settings: Settings) -> Weights:
    """Under a target number of steps, the best epoch may be one that took more than that."""
    steered = settings.halting == "act" and settings.ponder_target is not None
    return "last" if steered and "checkpoint" not in entry.model_fields_set else entry.weights


def _probe(entry: ProbeSpec, settings: Settings, catalog: Catalog) -> Probe:
    selection, words = _select(entry, settings, "test", catalog)
    kind, after, asked = entry.kind, None, iterations_of(entry, selection.data)
    if kind in ("bit_flip", "perturb"):
        after = entry.after or SOLVING_ITERATIONS
        if not entry.after and asked and asked <= after:
            after = max(1, asked // 2)
    mode = entry.mode or ("zeros" if entry.scale is None else "noise")
    noisy = kind == "perturb" and mode == "noise"
    options = ProbeOptions(
        kind=kind,
        iterations=asked
        or (after or 0) + 2 * method_of(settings).trained_depth(settings, settings.train_data),
        after=after,
        start=(entry.start or "projection") if kind == "alignment" else None,
        mode=mode if kind == "perturb" else None,
        scale=(1.0 if entry.scale is None else entry.scale) if noisy else None,
    )
    title = PROBE_TITLES[options.mode or kind]
    title += f" of {show(options.scale)}" * noisy + " from zeros" * (options.start == "zeros")
    title += f" after {after}" * (entry.after not in (None, SOLVING_ITERATIONS))
    name = entry.name or f"{title} on {', '.join(words)}"
    return Probe(
        id=None,
        name=name,
        selection=selection,
        options=options,
        checkpoint=entry.weights,
        precision=entry.precision,
    )


def _select(
    entry: MeasurementSpec, settings: Settings, stream: Stream, catalog: Catalog
) -> tuple[Selection, list[str]]:
    """The examples, and the words that name them and the weights."""
    problem, data, start = problem_of(settings), entry.data, settings.train_data
    assert not isinstance(data, Several)
    source = entry.data_source or settings.data_source
    loops = settings.loops if entry.loops is None else entry.loops
    tested = settings.changed(
        data_source=source, **({} if entry.loops is None else {"loops": loops})
    )
    validation = split_selections(tested)[1]
    if data is None and validation.skip:  # A stored list, which has only so many examples.
        selection = held_out(tested, entry.examples, catalog)
        kind = "validation examples of " if selection.stream == "validation" else "held-out "
        name = kind * bool(selection.skip) + problem.describe(selection.difficulty)
    else:
        least = data.least if isinstance(data, Span) else None if data else validation.least
        if isinstance(data, Span | Next):
            concrete = data.most if isinstance(data, Span) else (start, start + data.next)
        else:
            concrete = data or start
        selection = replace(validation, data=concrete, stream=stream, skip=0, least=least)
        if not isinstance(concrete, int):
            available = concrete[1] - concrete[0]
        else:
            available = (catalog.count(selection) if selection.part else None) or GENERATED_EXAMPLES
        selection = replace(selection, count=entry.examples or available)
        name = problem.describe(selection.difficulty)
        name = f"the next {data.next:,}" if isinstance(data, Next) else name
    return selection, [
        name + f" with loops {show(loops)}" * bool(loops),
        *([f"of {entry.data_source}"] if entry.data_source else []),
        *(["in the precision of training"] if entry.precision == "trained" else []),
        *checkpoint_words(entry.weights),
    ]


def _told_apart(entries: Sequence[MeasurementSpec], wanted: list[Wanted]) -> list[Wanted]:
    """Names that were made from the options get longer where two would be the same."""
    uses = Counter(each.name for each in wanted)

    def longer(each: Wanted) -> Wanted:
        examples = counted(each.selection.count, "example")
        auto = isinstance(each, Evaluation) and each.most
        length = "auto iterations" if auto else counted(each.iterations, "iteration")
        return replace(each, name=f"{each.name}, {length}, {examples}")

    return [
        longer(each) if uses[each.name] > 1 and entry.name is None else each
        for entry, each in zip(entries, wanted, strict=True)
    ]
