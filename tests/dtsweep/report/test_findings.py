"""What the report says and plots of results that are made up, so that the truth is known."""

import base64
import math
from dataclasses import replace

import numpy as np
import pytest

from dtcore.data import generate
from dtcore.results.records import Readings
from dtsweep.analysis.results import Results
from dtsweep.report import viewer
from dtsweep.report.figures import curves, probes, search, training
from dtsweep.report.figures.effects import Grid
from dtsweep.report.opening.notes import notes
from dtsweep.store.scores import Score
from dtsweep.store.sweep_records import Sample
from tests.dtsweep.made_up import made_up, record
from tests.project import SEARCH


def contents(plot):
    return [(s.label, list(s.x), [list(seeds) for seeds in s.seeds]) for s in plot.series]


ARMS = "arms: {plain: {alpha: 0}, half: {alpha: 0.5}, full: {alpha: 1}}\n"


def test_each_cell_is_paired_with_the_baseline_at_its_own_grid_point(project):
    text = f"{ARMS}baseline: half\ngrid: {{width: [4, 8]}}\nseeds: 2"
    made_up(project, text, lambda s: [s.width / 16 + s.alpha * s.seed / 2])
    assert project.table("comparisons")[["cell", "baseline", "lead"]].values.tolist() == [
        ["plain (width=4)", "half (width=4)", -0.125],
        ["plain (width=8)", "half (width=8)", -0.125],
        ["full (width=4)", "half (width=4)", 0.125],
        ["full (width=8)", "half (width=8)", 0.125],
    ]


def test_the_papers_filter_is_shown_beside_all_runs(project):
    report = made_up(
        project, "seeds: 4", lambda s: [0, s.seed / 3], lambda s: [0, 0.98, 0.99, 1][s.seed]
    )
    (row,) = project.table("summary").to_dict("records")
    names = ("mean", "succeeded", "fitted_seeds", "fitted_mean")
    assert [row[name] for name in names] == pytest.approx([0.5, 0.25, 2, 5 / 6])
    assert report.panels["9 bits"][0].train_seconds == 30
    everything, kept = curves.with_and_without_filter(report.panels["9 bits"])
    assert everything.series[0].mean.tolist() == pytest.approx([0, 0.5])
    assert contents(kept) == [("baseline", [1, 2], [[0, 0], [2 / 3, 1]])]
    project.cli("report", "spec")
    assert "Of the 4 runs here, that would remove 2." in project.report()


def test_an_axis_has_a_line_for_each_value_of_the_others_and_a_zip_is_one_axis(project):
    text = "grid: {alpha: [1, 0]}\nzip: {width: [4, 8], epochs: [5, 6]}\nseeds: 2"
    report = made_up(project, text, lambda s: [s.alpha / 2 + s.width / 32 + s.seed / 4])
    alpha, size = Grid(report.panels["9 bits"], report.rank).effects()
    assert (alpha.ticks, size.x_label, size.ticks) == (
        ["0", "1"],
        "width, epochs",
        ["4, 5", "8, 6"],
    )
    assert contents(size) == [
        ("alpha=1", [0, 1], [[0.625, 0.875], [0.75, 1]]),
        ("alpha=0", [0, 1], [[0.125, 0.375], [0.25, 0.5]]),
    ]


def test_a_heat_map_is_a_slice_through_the_best_cell_with_gaps_where_there_is_none(project):
    text = "grid: {alpha: [0, 1], width: [4, 6, 8], clip: [1, 2]}\nexclude: {alpha: 0, width: 4}"
    report = made_up(project, text, lambda s: [(s.alpha + s.width / 8 + s.clip) / 4])
    first, *others = Grid(report.panels["9 bits"], report.rank).heat_maps()
    assert (first.y_label, first.x_label, first.title, len(others)) == (
        "alpha",
        "width",
        "At clip=2",
        2,
    )
    np.testing.assert_array_equal(first.finals, [[math.nan, 0.6875, 0.75], [0.875, 0.9375, 1]])


def test_training_is_plotted_by_epoch_and_timed_by_node(project):
    report = made_up(project, "seeds: 2", lambda s: [1])
    loss, norm, validation = training.history_plots(report.cells)
    assert contents(loss) == [("baseline", [1, 2, 3], [[1, 2]] * 3)]
    assert (norm.series[0].mean[0], validation.series[0].mean[0]) == (2, 0.5)
    table = training.machine_table(report.sweeps[0].trials).frame()
    assert table[["Node", "Runs", "Training time"]].values.tolist() == [["a", 2, 50], ["b", 1, 10]]


def test_a_probes_plot_leaves_out_what_never_recovered_and_ends_where_a_state_overflowed(project):
    def readings(settings):
        return Readings(
            [1, 2],
            dict.fromkeys(("bit_changes", "state_change"), [[2, 4], [6, None]][settings.seed]),
        )

    report = made_up(project, "seeds: 2\nprobes: convergence", lambda s: [1], readings=readings)
    changes, norms = probes.probe_plots(probes.by_probe(report.cells)["Convergence on 4 bits"])
    np.testing.assert_array_equal(changes.series[0].seeds, [[2, 6], [4, math.nan]])
    np.testing.assert_array_equal(changes.series[0].mean, [4, 4])
    np.testing.assert_array_equal(norms.series[0].mean, [4, math.nan])


def test_alignment_is_plotted_against_the_axis(project):
    text = "grid: {alpha: [0, 0.5]}\nprobes: alignment"
    report = made_up(
        project, text, lambda s: [1], readings=lambda s: Readings([4], {"score": [s.alpha]})
    )
    (plot,) = probes.alignment_plot(
        probes.by_probe(report.cells)["Alignment on 4 bits"], report.cells
    )
    assert (plot.x_label, plot.ticks) == ("alpha", ["0", "0.5"])
    assert contents(plot) == [("alpha=0", [0], [[0]]), ("alpha=0.5", [1], [[0.5]])]


def samples(project, *outcomes):
    """Make samples of two seeds, each from its settings, its state and its accuracies by epoch."""
    template = project.plan(project.tiny("seeds: 2")).sweep.cells[0]
    return [
        (
            replace(template, settings=template.settings.changed(**drawn)),
            Sample(
                study="",
                number=number,
                parameters=tuple(drawn),
                state=state,
                scores={epochs: Score(score, 0) for epochs, score in scores.items()},
            ),
        )
        for number, (drawn, state, scores) in enumerate(outcomes)
    ]


def test_a_searchs_best_so_far_counts_pruned_epochs_but_not_pruned_scores(project):
    drawn = samples(
        project,
        ({"lr": 0.1, "optimizer": "sgd"}, "complete", {1: 0.1, 4: 0.5}),
        ({"lr": 0.2}, "pruned", {1: 0.9}),
        ({"lr": 0.3, "optimizer": "adam"}, "complete", {1: 0.2, 4: 0.4}),
        ({"lr": 0.4}, "diverged", {}),
    )
    cost, ways = search.progress(drawn)
    assert contents(cost)[0] == ("best so far", [8, 18, 18], [[0.5]] * 3)
    assert contents(ways)[:2] == [("complete", [1, 4], [[0.1], [0.5]]), ("pruned", [1], [[0.9]])]
    lr, optimizer = search.parameters(drawn, ["lr"], ["lr"])
    assert contents(lr) == [("pruned", [0.2], [[0.9]]), ("complete", [0.1, 0.3], [[0.5], [0.4]])]
    assert (lr.log_x, optimizer.ticks, optimizer.series[0].x) == (True, ["adam", "sgd"], [1, 0])


def test_a_searchs_report_has_the_winners_fresh_score_beside_its_search_score(project):
    ran = project.run(project.tiny(f"{SEARCH}  confirm: {{top: 2, seeds: 2}}"), figures=True)
    for text in ("with the 4 seeds that chose it, and", "with the 2 fresh seeds"):
        assert text in " ".join(ran.out.split())
        assert text in project.report()
    assert "mattered" not in ran.out
    for text in ("The search pruned", "best so far", "No setting predicts", "Every sample"):
        assert text in project.report()
    assert project.table("comparisons").empty


@pytest.mark.parametrize("problem", ["prefix_sums", "mazes"])
def test_the_viewer_shows_the_first_test_example_and_agrees_with_the_curve(project, problem):
    text = f"base: {{problem: {problem}, train_data: 5}}\nevaluate: {{examples: 1, iterations: 6}}"
    project.run(project.tiny(text))
    (group,) = Results(project.store.sweep("spec"), project.store).groups
    ((run,), _) = viewer.viewer_runs({"": [group]})
    (shown,) = run["examples"]
    inputs, target = generate(problem, 5, 1).encode()

    def bits(text):
        return np.unpackbits(np.frombuffer(base64.b64decode(text), np.uint8), count=target.size)

    assert bits(shown["target"]).tolist() == target.ravel().tolist()
    scored = inputs.any(axis=1).sum()
    right = [1 - (bits(answer) != target.ravel()).sum() / scored for answer in shown["answers"]]
    assert right == pytest.approx(group.measured[0].position_accuracy)


def test_the_finalists_of_an_earlier_release_keep_their_winner_which_is_called_flattered(project):
    spec = project.tiny(f"{SEARCH}  confirm: {{top: 1, seeds: 2}}")
    assert "flatters" not in project.run(spec).out
    store, (study,) = project.store, project.plan(spec).studies
    sweep = store.sweep_record("spec")
    complete = [cell for cell in store.samples("spec", study.id) if cell.sample.state == "complete"]
    finalists = [replace(study.winner(cell, 2), stage="confirm") for cell in complete[:2]]
    for cell, score in zip(finalists, (0.5, 0.6), strict=True):
        for seed in cell.runs:
            record(store, cell, seed, [score])
    store.save_sweep(replace(sweep, cells=tuple(finalists)))
    results = Results(store.sweep("spec"), store)
    assert [cell.sample.number for cell in results.winners] == [finalists[1].sample.number]
    assert any("seeds that chose it, which flatters it" in note.text for note in notes(results))
