"""The methods appendix, written from a sweep's records as Markdown and as LaTeX."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from dtsweep.analysis import latex
from dtsweep.analysis.groups import Group
from dtsweep.analysis.results import Results
from dtsweep.report.problems import describe_training
from dtsweep.report.report_data import ReportData
from dtsweep.store.run_records import Segment
from dtsweep.store.scores import SIGNIFICANCE
from dtsweep.store.sweep_records import Cell
from dtsweep.text.words import assignments, counted, duration, listing, show

MOST_CELLS_LISTED, LONGEST_WORD = 24, 30
STATISTICS = (
    "A run's score is its accuracy at the last iteration of a test, and a run that diverged scores "
    "0. A result is the mean of the scores over seeds, with their standard deviation. One cell "
    "beats another if the largest of five p-values, over seeds and over test examples, is at most "
    f"{SIGNIFICANCE} after Holm's correction. They come from Welch's and Student's tests, a test "
    "for seeds that score all or nothing, McNemar's test, and Welch's with both variances added."
)

Appendix = dict[str, list[str]]
"""Paragraphs, by their heading."""


def appendix(report: ReportData) -> Appendix:
    sections: Appendix = {}
    for results in report.sweeps:
        groups = [g for panel in report.panels.values() for g in panel]
        groups = [group for group in groups if report.results_of(group) is results]
        of_sweep = f" ({results.sweep.name})" if len(report.sweeps) > 1 else ""
        for heading, paragraphs in (
            ("Settings", _settings(results, groups, report)),
            ("Search", _search(results)),
            ("Seeds", _seeds(results)),
            ("Tests", _tests(groups)),
            ("Statistics", [STATISTICS + _looks(results)]),
            ("Compute", _compute(results)),
        ):
            sections[heading + of_sweep] = list(paragraphs)
    return {heading: paragraphs for heading, paragraphs in sections.items() if paragraphs}


def as_markdown(sections: Appendix) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>#|$&~])", r"\\\1", " ".join(text.split()))

    blocks = ["# Methods"]
    for heading, paragraphs in sections.items():
        blocks += [f"## {escaped(heading)}", *map(escaped, paragraphs)]
    return "\n\n".join(blocks) + "\n"


def as_latex(sections: Appendix, labels: Mapping[str, str]) -> str:
    blocks = []
    for heading, paragraphs in sections.items():
        body = "\n\n".join(latex.breakable_text(text, labels, LONGEST_WORD) for text in paragraphs)
        blocks.append(f"\\paragraph{{{latex.breakable_text(heading, {}, LONGEST_WORD)}.}}\n{body}")
    text = "\n\n".join(blocks)
    return f"{{{latex.stand_ins(text)}\\raggedright\n{text}\\par}}\n"


def _settings(results: Results, groups: Sequence[Group], report: ReportData) -> Iterator[str]:
    if not (cells := results.sweep.tested_cells):
        return
    used = [{n: v for n, v in c.flat().items() if n not in (*c.net.unused, "seed")} for c in cells]
    shared = {n: v for n, v in used[0].items() if all(n in u and u[n] == v for u in used)}
    trained_on = dict.fromkeys(describe_training(group, report) for group in groups)
    text = f"Runs were trained on {listing(list(trained_on), 12)}. " if trained_on else ""
    stated = {name: value for name, value in shared.items() if value not in (None, (), [])}
    yield f"{text}All runs share these settings, leaving out any null: {assignments(stated)}."
    own = [{name: value for name, value in flat.items() if name not in shared} for flat in used]
    if len(cells) > MOST_CELLS_LISTED:
        names = dict.fromkeys(name for values in own for name in values)
        levels = (f"{n} is {_one_of(v[n] for v in own if n in v)}" for n in names)
        yield f"Among the {len(cells):,} cells, {'; '.join(levels)}."
        return
    for cell, values in zip(cells, own, strict=True):
        size = f"{cell.net.parameters:,} parameters" if cell.net.parameters else ""
        if facts := [fact for fact in (assignments(values), size) if fact]:
            yield f"{cell.label} has {', and '.join(facts)}."


def _one_of(values: Iterable[Any]) -> str:
    return f"one of {', '.join(dict.fromkeys(map(show, values)))}"


def _search(results: Results) -> Iterator[str]:
    spec = results.sweep.spec
    for cell in results.sweep.tested_cells:
        if tuning := cell.tuning:
            spent = f"{counted(tuning.samples, 'sample')} and {counted(tuning.epochs, 'epoch')}"
            yield f"The settings of {cell.label} come from the search {tuning.search}, of {spent}."
    if not results.studies:
        return
    options = {key: value for key, value in spec["search"].items() if key != "space"}
    yield f"The search was run as {_as_written(options)}."
    samples = results.samples()
    for place, drawn in results.studies.items():
        first, sample = drawn[0]
        arm = (spec.get("arms") or {}).get(first.arm) or {}
        own_space = arm.get("space") if isinstance(arm.get("space"), dict) else {}
        space = (spec["search"].get("space") or {}) | (own_space or {})
        searched = {name for _, other in drawn for name in other.parameters}
        rows = samples[[cell.place == place for cell in results.sweep.candidates]]
        states = Counter(other.state.replace("running", "unfinished") for _, other in drawn)
        objective = listing([test.name for test in first.objectives])
        ranges = {name: space[name] for name in space if name in searched}
        text = (
            f"For {place}, the space was {_as_written(ranges)}. "
            f"It had {counted(len(drawn), 'sample')} "
            f"({', '.join(f'{count:,} {state}' for state, count in states.items())}), "
            f"{counted(int(rows.epochs_spent.sum()), 'epoch')} and {duration(rows.seconds.sum())} "
            f"of training, judged by the metric {sample.metric} on {objective}."
        )
        for winner in (winner for winner in results.winners if winner.place == place):
            text += (
                f" It chose {assignments(winner.values(winner.sample.parameters)) or 'nothing'}."
            )
        yield text


def _as_written(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_as_written(item)}" for key, item in value.items()) + "}"
    return f"[{', '.join(map(_as_written, value))}]" if isinstance(value, list) else str(value)


def _seeds(results: Results) -> Iterator[str]:
    by_seeds: dict[tuple[int, ...], list[Cell]] = {}
    for cell in results.sweep.tested_cells:
        if not cell.imported:
            by_seeds.setdefault(tuple(cell.runs), []).append(cell)
    for seeds, cells in by_seeds.items():
        who = "Every cell" if len(by_seeds) == 1 else listing([cell.label for cell in cells], 12)
        numbers = ", ".join(map(str, seeds))
        yield f"{who} had {counted(len(seeds), 'seed')}: {numbers}."
    trials = [t for cell, own in results.by_cell if cell.stage != "search" for t in own]
    for what, matching in (
        ("diverged", [t for t in trials if t.state == "diverged"]),
        ("failed or had not finished, and had no score", [t for t in trials if not t.done]),
    ):
        if matching:
            names = "; ".join(trial.label for trial in matching[:MOST_CELLS_LISTED])
            more = "; and others" if len(matching) > MOST_CELLS_LISTED else ""
            yield f"{counted(len(matching), 'run')} {what}: {names}{more}."


def _tests(groups: Sequence[Group]) -> Iterator[str]:
    by_test: dict[str, list[Group]] = {}
    for group in sorted((group for group in groups if group.measured), key=lambda g: g.size):
        by_test.setdefault(group.evaluation.name, []).append(group)
    for name, tested in by_test.items():
        test = tested[0].evaluation
        lengths = [result.length for group in tested for result in group.measured]
        weights = {"best": "of the best validation accuracy", "last": "of the last epoch"}
        options = {k: v for k, v in test.options.to_keys().items() if k != "precision"}
        source = test.selection.source
        examples = "generated examples" if source == "generated" else f"examples of {source}"
        text = (
            f"The test on {name} has {_span([group.examples for group in tested])} {examples}, "
            f"and ran for {_span(lengths)} iterations with the "
            f"weights {weights.get(str(test.checkpoint), f'of epoch {test.checkpoint}')}"
        )
        text += f", under {assignments(options)}." if options else "."
        if cut := sum(group.cut_short for group in tested):
            text += f" It ended while {counted(cut, 'run')} still changed."
        if any(group.scored_on_seen for group in tested):
            text += " It includes examples that runs were trained or chosen on."
        elif any(result.left_out for group in tested for result in group.measured):
            text += " Examples that a run was trained or chosen on were left out."
        yield text


def _span(counts: Sequence[int]) -> str:
    return " to ".join(f"{count:,}" for count in sorted({min(counts), max(counts)}))


def _looks(results: Results) -> str:
    looks = results.sweep.looks
    return f" Seeds were added in stages, so p is multiplied by {looks}." if looks > 1 else ""


def _compute(results: Results) -> Iterator[str]:
    trials = {t.run_id: t for t in results.trials if t.record and t.segment}.values()
    if not (segments := [s for t in trials if t.record for s in t.record.segments]):
        return
    training = sum(trial.record.seconds for trial in trials if trial.record)
    testing = sum(result.seconds for trial in trials for result in trial.measured.values())
    devices = dict.fromkeys(map(_device, segments))
    yield (
        f"Training {counted(len(trials), 'run')} took {duration(training)} in all, and testing "
        f"them {duration(testing)}. A run had {' or '.join(devices)}."
    )
    counts = [
        next((r.flops.training for r in t.measured.values() if r.flops), None) for t in trials
    ]
    if flops := [count for count in counts if count]:
        yield f"Training the {counted(len(flops), 'run')} with a count took {sum(flops):.2g} FLOPs."
    versions = dict.fromkeys(f"{name} {v}" for s in segments for name, v in s.versions.items())
    if versions:
        yield f"The software was {listing(list(versions), 24)}."


def _device(segment: Segment) -> str:
    gpus = len(segment.gpus_assigned or ())
    device = counted(gpus, "GPU") if gpus else counted(segment.threads, "CPU thread")
    return f"{device} in {segment.precision}"
