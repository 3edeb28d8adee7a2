import gzip
from dataclasses import replace

import pytest

from dtcore.problems import settings_for
from dtcore.results.records import Level
from dtsweep.analysis.results import Results
from dtsweep.report.figures import halting, sizes
from dtsweep.report.report_data import ReportData
from dtsweep.store.ids import run_id

SMALL = "width: 4, epochs: 1, train_examples: 16, batch_size: 8, max_iters: 3"
TAUS = f"""
base: {{problem: parity, train_data: 3, {SMALL}}}
arms:
  no-ACT: {{}}
  ACT: {{halting: act, grid: {{tau: [0.1, 0.001]}}}}
seeds: 2
evaluate: [{{iterations: 4, examples: 50}}]
"""
BOOK = b"It thinks <b>longer</b> on harder problems.\r\n" * 20


def groups(project):
    return Results(project.store.sweep("spec"), project.store).groups


@pytest.mark.parametrize(
    ("base", "message"),
    [
        ("problem: parity, halting: act, tau: -0.1", "base.tau is"),
        ("problem: parity, halting: act, epsilon: 1.5", "base.epsilon is"),
        ("problem: parity, halting: act, epsilon: -0.1", "base.epsilon is"),
        ("problem: mazes, halting: act, model: feedforward", "base.halting is act, but"),
        ("problem: mazes, halting: act, alpha: 1", "base.alpha is 1"),
        ("problem: mazes, model: lstm", "does not fit mazes. Choose from: dt, feedforward, dt_l"),
        ("problem: sort, model: dt", "does not fit sort. Choose from: rnn, lstm, gru"),
        ("problem: sort, alpha: 0.5", "lstm has no progressive loss"),
        ("problem: sort, train_data: 16", "sorts from 2 to 15"),
        ("problem: logic, train_data: 11", "at most 10 gates"),
        ("problem: addition, train_data: 6", "at most 5 digits"),
        ("problem: addition, halting: act, ponder_target: 21", "caps the steps at 20"),
        ("problem: parity, input_bits: 8", "Set input_bits to 64"),
        ("problem: chess, fresh_examples: true", "is a fixed list"),
        ("problem: text, data_source: generated", "text takes an imported data set's name"),
    ],
)
def test_a_run_that_cannot_work_is_refused_before_training(project, base, message):
    ran = project.run(project.write(f"base: {{{base}}}"))
    assert (ran.status, project.events) == (2, [])
    assert ran.err.startswith("spec.yaml:1: ")
    assert message in ran.err


def test_parity_extrapolates_only_within_its_vector(project):
    spec = project.write(f"base: {{problem: parity, train_data: 4, {SMALL}}}\nevaluate: 8")
    assert "Set input_bits to 8" in project.cli("plan", spec).err
    assert project.run(spec, "--set", "input_bits=8").status == 0
    assert set(project.table("difficulty").difficulty) >= {5, 6, 7, 8}


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("base: {tau: 0.01}", "base.tau has no effect without `halting: act`"),
        ("grid: {tau: [0.1, 0.2]}", "grid.tau has no effect"),
        (
            "base: {halting: act, tau: 1, ponder_target: 2}",
            "tau has no effect beside ponder_target",
        ),
        ("base: {tau: 0.1}\narms: {fixed: {}, ACT: {halting: act}}", None),
    ],
)
def test_a_setting_of_act_that_no_cell_uses_gets_a_warning(project, text, warning):
    ran = project.cli("plan", project.tiny(text))
    assert ran.status == 0
    assert [warning in line for line in ran.err.splitlines()] == ([True] if warning else [])


def test_act_brings_alpha_0_unless_it_is_given(project):
    spec = project.tiny("arms: {a: {}, b: {halting: act}, c: {halting: act, alpha: 0.5}}")
    assert [t["settings"]["alpha"] for t in project.json("plan", spec)["trials"]] == [1, 0, 0.5]


@pytest.mark.parametrize(
    ("problem", "shared", "idle"),
    [
        ("mazes", {}, {"tau": 1, "epsilon": 0.5, "unshared_steps": True, "input_bits": 3}),
        ("parity", {}, {"max_iters": 3, "recall": False, "input_bits": 64}),
        ("parity", {"halting": "act", "ponder_target": 3}, {"tau": 1, "tau_start": 2}),
    ],
)
def test_a_setting_without_effect_is_not_in_the_id(problem, shared, idle):
    plain = settings_for(problem, **shared)
    assert run_id(plain, "data") == run_id(plain.changed(**idle), "data")


def test_each_setting_of_act_changes_the_id():
    plain = settings_for("parity", halting="act")
    changes = {"halting": "none", "tau": 1, "tau_start": 1, "ponder_target": 2, "epsilon": 0.5}
    changes |= {"halting_bias": 0, "sampled_halting": True, "unshared_steps": True}
    changes |= {"input_bits": 65, "max_iters": 3, "fresh_examples": False, "seed": 0}
    assert len({run_id(plain.changed(**{k: v}), "") for k, v in changes.items()}) == len(changes)


def test_a_sweep_of_tau_has_steps_in_its_tables_and_its_plots(project):
    ran = project.run(project.write(TAUS), figures=True)
    assert "Steps" in ran.out
    curves = project.table("curves").query("seed == 0")
    assert curves.steps.tolist() == [1, *[1, 2, 2, 2] * 2]  # Untrained, a bias of 1 takes two.
    assert project.table("summary").steps.tolist() == [1, 2, 2]
    assert project.table("history").tau.dropna().tolist() == [0.1, 0.1, 0.001, 0.001]
    assert project.table("difficulty").groupby("run_id").examples.sum().tolist() == [50] * 6
    for title in ("against tau", "against difficulty", "What the steps buy"):
        assert title in project.report()


def test_the_plots_of_act_hold_each_seeds_last_values(project):
    project.run(project.write(TAUS))
    for cell, group in enumerate(groups(project)):
        for seed, (trial, measured) in enumerate(zip(group.trials, group.measured, strict=True)):
            accuracy, steps = 0.25 * cell + 0.125 * seed, 1 + cell * (1 + seed)
            levels = (Level(difficulty=3, examples=9, accuracy=accuracy, steps=steps),)
            changed = {"accuracy": [0, accuracy], "steps": [1, steps]} if cell else {}
            changed = {"accuracy": [accuracy], "levels": levels} | changed
            project.store.run(trial.run_id).save_measured(replace(measured, **changed))

    def contents(plot):
        return [(s.label, list(s.x), [list(seeds) for seeds in s.seeds]) for s in plot.series]

    error, steps = halting.against_tau(groups(project))
    assert contents(error) == [
        ("ACT", [0.001, 0.1], [[0.5, 0.375], [0.75, 0.625]]),
        ("no-ACT", [], [[1, 0.875]]),
    ]
    assert error.spreads
    assert contents(steps) == [("ACT", [0.001, 0.1], [[3, 5], [2, 3]])]
    steps, error = halting.against_difficulty(groups(project))
    assert contents(steps)[1] == ("ACT (tau=0.1)", [3], [[2, 3]])
    assert contents(error)[1] == ("ACT (tau=0.1)", [3], [[0.75, 0.625]])
    (trade,) = halting.trade_off(groups(project))
    assert [(s.x, s.mean.tolist()) for s in trade.series] == [
        ([1], [0.0625]),
        ([2.5], [0.3125]),
        ([4], [0.5625]),
    ]


def test_a_deep_thinking_nets_steps_are_plotted_against_the_size_of_its_tests(project):
    text = "arms: {fixed: {alpha: 0}, ACT: {halting: act}}\nevaluate: [8, 4]"
    project.run(project.tiny(text), figures=True)
    results = Results(project.store.sweep("spec"), project.store)
    steps, error = halting.against_size(sizes.series_of(ReportData([results]))[0].lines)
    summary = project.table("summary").sort_values("data")
    assert [(s.label, s.x) for s in steps.series] == [("ACT", [4, 8])]
    assert error.series[0].mean == pytest.approx(1 - summary.query("arm == 'fixed'")["mean"])
    assert "against size" in project.report()


@pytest.mark.parametrize("problem", ["mazes", "chess"])
def test_act_trains_with_recall_and_progressive_loss(project, problem):
    project.import_puzzles(40)
    own = "train_data: 30, data_source: lichess" if problem == "chess" else "train_data: 5"
    base = f"problem: {problem}, {own}, halting: act, alpha: 0.5, warmup_epochs: 0, {SMALL}"
    assert project.run(project.write(f"base: {{{base}}}\nevaluate: {{examples: 4}}")).status == 0
    assert project.table("curves").steps.tolist() == [1, 2, 2, 2, 2, 2]


@pytest.mark.parametrize(("name", "pack"), [("book.txt", bytes), ("enwik.gz", gzip.compress)])
def test_a_text_is_imported_trained_on_and_shown_byte_by_byte(project, name, pack):
    (project.root / name).write_bytes(pack(BOOK))
    base = f"problem: text, data_source: book, train_data: 40, halting: act, {SMALL}"
    spec = project.write(f"base: {{{base}}}\nevaluate: {{examples: 3}}")
    assert "dtsweep data import FILE --name book" in project.cli("plan", spec).err
    assert project.cli("data", "import", name, "--name", "book", "--problem=text").status == 0
    (listed,) = project.json("data", "list")
    assert (listed["problem"], listed["examples"]) == ("text", len(BOOK))
    assert "needs a text of 1,020 bytes" in project.cli("plan", spec, "--set", "train_data=50").err

    assert project.run(spec).status == 0
    assert 7 < project.table("summary").bits[0] < 9
    (passage,) = halting.passages(groups(project))
    assert bytes(each.byte for _, each in passage.characters) in BOOK
    assert project.report().count('<i class="entropy"') == 40


def test_a_table_or_an_empty_file_is_not_taken_for_a_text(project):
    (project.root / "notes.csv").write_text("a,b\n1,2\n")
    (project.root / "empty.txt").touch()
    assert "--problem text" in project.cli("data", "import", "notes.csv", "--name", "a").err
    assert (
        "is empty"
        in project.cli("data", "import", "empty.txt", "--problem=text", "--name", "a").err
    )
    assert project.json("data", "list") == []
    assert (
        project.cli("data", "import", "notes.csv", "--name", "a", "--problem", "text").status == 0
    )


def test_tau_can_be_searched_and_its_winner_runs_without_a_warning(project):
    search = "search: {space: {tau: {log_uniform: [1e-3, 1]}}, samples: 2, objective: {data: 3}}"
    project.run(project.write(f"base: {{problem: sort, halting: act, {SMALL}}}\n{search}"))
    ran = project.cli("plan", "results/sweeps/spec/best.yaml")
    assert (ran.err, "0 runs to train" in ran.out) == ("", True)


def test_under_a_target_the_last_weights_are_tested_unless_the_spec_says(project):
    spec = project.tiny("arms: {free: {halting: act}, steered: {halting: act, ponder_target: 2}}")
    for sets, expected in (((), ["best", "last"]), (("evaluate.0.checkpoint=best",), ["best"] * 2)):
        tests = [cell.evaluations[0] for cell in project.plan(spec, *sets).sweep.cells]
        assert ([each.checkpoint for each in tests], tests[0].name) == (expected, tests[1].name)
