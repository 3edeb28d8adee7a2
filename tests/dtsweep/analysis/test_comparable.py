"""Only like is compared with like."""

import numpy as np
import pytest

from dtsweep.analysis.results import Results
from dtsweep.report.opening.summary import opening_of
from dtsweep.report.report_data import ReportData
from dtsweep.store.catalog import Catalog
from tests.dtsweep.made_up import Changing, made_up, record

CHESS = "base: {problem: chess, data_source: lichess, train_data: 40, train_examples: null}\n"
NOISY = """
from dtcore.problems import Arrays

class Noisy(Arrays):
    def transform(self, inputs, targets, split, random):
        return inputs + random.normal(size=inputs.shape), targets
"""
SLOW = [0] * 11 + [0.3] + [1] * 12


def test_a_cell_that_was_cut_short_meets_its_rival_at_its_own_length(project):
    def curve(settings):
        return Changing(SLOW[:12]) if settings.max_iters == 6 else SLOW

    report = made_up(project, "grid: {max_iters: [6, 12]}\nseeds: 4", curve)
    summary, (row,) = project.table("summary"), project.table("comparisons").itertuples()
    assert summary[["mean", "iterations", "cut_short"]].values.tolist() == [
        [0.3, 12, 4],
        [1, 24, 0],
    ]
    assert (row.lead, row.verdict) == (0, "undecided")
    assert row.note.startswith("Both are read at iteration 12.")
    assert opening_of(report).sentences[0] == (
        "max_iters=6 and max_iters=12 share the lead on 9 bits within 12 iterations, at 30.0% "
        "over 4 seeds and 1,000 examples."
    )


def test_one_that_had_stopped_changing_does_not_hold_a_slower_rival_back(project):
    made_up(project, "grid: {alpha: [0, 1]}\nseeds: 4", lambda s: SLOW if s.alpha else [0.5] * 4)
    (row,) = project.table("comparisons").itertuples()
    assert (row.lead, row.verdict) == (0.5, "better")


def test_one_that_leads_at_the_shorter_length_is_the_leader(project):
    def curve(settings):
        return Changing([0.1, 0.8]) if settings.alpha else [0, 0.1, 1, 1]

    first, second, *_ = opening_of(
        made_up(project, "grid: {alpha: [0, 1]}\nseeds: 4", curve)
    ).sentences
    assert first.startswith("alpha=1 wins on 9 bits within 2 iterations, with 80.0%")
    assert second.startswith("Within 2 iterations, it beats the baseline, alpha=0, by 70.0")


def test_runs_do_not_lead_themselves(project):
    for name, curve in (("a", Changing(SLOW[:12])), ("b", SLOW)):
        test = f"seeds: 3\nevaluate: {{data: 9, iterations: {len(curve)}}}"
        project.store.save_sweep(sweep := project.plan(project.tiny(test, name)).sweep)
        for seed in range(3):
            record(project.store, sweep.cells[0], seed, type(curve)(v / (1 + seed) for v in curve))
    report = ReportData([Results(project.store.sweep(name), project.store) for name in "ab"])
    (row,) = report.comparison_set("9 bits").rows
    assert row.group.mean != row.other.mean
    assert (row.lead, row.verdict) == (0, "tied")
    assert "They are the same runs." in row.note


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("grid: {train_data: [40, 60]}\nevaluate: {data: {next: 20}}", "on different windows."),
        ("grid: {data_source: [lichess, more]}\nevaluate: {data: [60, 80]}", "different data sets"),
        ("grid: {data_source: [lichess, same]}\nevaluate: {data: [60, 80]}", None),
    ],
)
def test_cells_that_were_tested_on_other_examples_get_no_verdict(project, text, reason):
    for name, count in (("lichess", 120), ("same", 120), ("more", 200)):
        project.import_puzzles(count, name)
    project.run(project.tiny(f"{CHESS}{text}"))
    (row,) = project.table("comparisons").itertuples()
    assert (row.verdict == "incomparable") == np.isnan(row.lead) == bool(reason)
    assert not reason or reason in row.note


def test_seeds_that_go_back_to_one_run_are_incomparable_and_get_no_more(project):
    project.run(project.tiny("seeds: 3", "pre"))
    parent = project.table("runs", "pre").run_id[0]
    project.run(project.tiny(f"base: {{init_from: {parent}}}\nseeds: 3", "mid"))
    arms = f"a: {{}}, b: {{init_from: {parent}}}, c: {{init_from: {{sweep: mid}}}}"
    text = f"arms: {{{arms}, d: {{init_from: {{sweep: pre}}}}}}\nseeds: 3"
    report = made_up(
        project, text, lambda s: [1 if s.init_from == parent else 0.5 * bool(s.init_from)]
    )
    table = project.table("comparisons")
    assert table.verdict.tolist() == ["incomparable", "incomparable", "undecided"]
    assert table.p_adjusted[2] == table.p_value[2]
    sentences, command = opening_of(report)
    assert sentences[0].startswith("b scores 100.0%")
    assert "cannot be compared with a: seeds of b start from one run" in sentences[1]
    assert not command


def test_a_random_transform_gives_a_test_the_same_inputs_in_any_batches(project):
    project.import_arrays()
    (project.root / "noisy.py").write_text(NOISY)
    spec = project.write("base: {problem: noisy:Noisy, data_source: mine}\nevaluate: 6")
    (cell,) = project.plan(spec).sweep.cells
    examples = Catalog(project.root / "data").examples(cell.evaluations[0].selection)
    whole, in_sevens = (
        np.concatenate([batch.encode()[0] for batch in examples.batches(size)]) for size in (30, 7)
    )
    np.testing.assert_array_equal(whole, in_sevens)
    assert len(np.unique(whole)) == whole.size
