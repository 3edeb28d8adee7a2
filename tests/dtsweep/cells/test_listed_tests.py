"""Lists of sizes, and iterations that follow the size."""

import pytest

CHESS = "base: {problem: chess, train_data: 100, train_examples: null}\n"


def evaluations(project, text):
    return project.plan(project.tiny(text)).sweep.cells[0].evaluations


@pytest.mark.parametrize(
    ("entry", "alone"),
    [
        ("{data: [10, 25], iterations: {per_size: 1.1}}", [(10, 11), (25, 28)]),
        ("{data: [9, 5, 7], iterations: [1, 2, 3]}", [(9, 1), (5, 2), (7, 3)]),
        ("{data: [5, 7], iterations: 6}", [(5, 6), (7, 6)]),
        ("{data: [5]}", [(5, "auto")]),
        ("{data: [5, 7], iterations: [Auto, 3]}", [(5, "auto"), (7, 3)]),
        ("{iterations: {per_size: 2}}", [(4, 8)]),
    ],
)
def test_each_size_is_the_evaluation_that_it_would_be_alone(project, entry, alone):
    written = ", ".join(f"{{data: {size}, iterations: {count}}}" for size, count in alone)
    assert evaluations(project, f"evaluate: {entry}") == evaluations(
        project, f"evaluate: [{written}]"
    )


@pytest.mark.parametrize(
    ("text", "lengths"),
    [
        ("evaluate: [4, 9, 400]", [(4, 64), (5, 80), (200, 3200)]),
        ("base: {train_mix: [8]}\nevaluate: 400", [(100, 1600)]),
        ("base: {model: feedforward}\nevaluate: 400", [(4, None)]),
        (f"{CHESS}evaluate: {{data: [900, 950]}}", [(4, 64)]),
        ("base: {problem: sort, halting: act}\nevaluate: 4", [(4, 16)]),
    ],
)
def test_auto_is_the_default_and_begins_in_proportion_to_the_size(project, text, lengths):
    assert [(test.iterations, test.most) for test in evaluations(project, text)] == lengths


def test_the_samples_of_a_search_share_one_cap_so_a_longer_test_gains_nothing(project):
    search = "{space: {max_iters: {int: [2, 10]}}, samples: 2, objective: {data: 8, metric: mean}}"
    (study,) = project.plan(project.tiny(f"search: {search}")).studies
    short, long = (study.sample(0, {"max_iters": n}).objectives[0] for n in (2, 10))
    assert [(test.iterations, test.most) for test in (short, long)] == [(4, 320), (20, 320)]
    assert short.score([0, 1, 1, 1], [1], "mean") == long.score([0] + [1] * 19, [1], "mean")


def test_a_stored_test_in_16_bits_is_not_taken_for_one_in_float32(project):
    tests = "evaluate: [{data: 5}, {data: 5, precision: trained}]"
    default, as_trained = evaluations(project, f"base: {{precision: bfloat16}}\n{tests}")
    assert (default.precision, default.id != as_trained.id) == ("float32", True)
    assert as_trained.id == evaluations(project, tests)[0].id


def test_for_chess_two_numbers_are_a_window_and_a_list_may_hold_several(project):
    text = "evaluate: [{data: [100, 150]}, {data: [[150, 200], {next: 20}], name: far}]"
    assert [(e.selection.data, e.name) for e in evaluations(project, CHESS + text)] == [
        ((100, 150), "puzzles 100 to 150"),
        ((150, 200), "far, [150, 200]"),
        ((100, 120), "far, 20"),
    ]


def test_probes_and_an_objective_follow_the_size_too(project):
    probes = "probes: {kind: convergence, data: [4, 8], iterations: {per_size: 2}}"
    (cell,) = project.plan(project.tiny(probes)).sweep.cells
    assert [probe.iterations for probe in cell.probes] == [8, 16]
    search = (
        "{space: {lr: {choice: 1}}, samples: 1, objective: {data: 6, iterations: {per_size: 3}}}"
    )
    (study,) = project.plan(project.tiny(f"search: {search}")).studies
    assert study.template.evaluations[0].iterations == 18


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("evaluate: {data: [5, 7], iterations: [1]}", "iterations is a list of 1, but data has 2"),
        ("evaluate: {data: [5, 7, 5]}", "data has a value twice"),
        ("evaluate: {iterations: many}", "Or use auto."),
        ("probes: {kind: convergence, iterations: auto}", "which only evaluations take"),
        ("evaluate: {data: []}", "data is empty"),
        ("evaluate: {data: [0, 7]}", "data has a size of 0"),
        ("evaluate: {data: [[5, 7]]}", "data does not fit prefix_sums. Use a size"),
        ("evaluate: {iterations: {per_size: 0}}", "above 0"),
        ("evaluate: {iterations: {times: 2}}", "as in {per_size: 1.5}"),
        ("base: {problem: mazes, train_data: 5}\nevaluate: {data: [5, 8]}", "data is 8, but"),
        (CHESS + "evaluate: {data: [200, 100]}", "Use a window"),
        (CHESS + "evaluate: {data: [[200, 100]]}", "not a window"),
        (CHESS + "evaluate: {iterations: {per_size: 1}}", "chess has no sizes"),
        (
            "search: {space: {lr: {choice: 1}}, samples: 1,"
            " objective: {data: 5, iterations: [6, 7]}}",
            "objective.iterations is a list of 2",
        ),
    ],
)
def test_a_wrong_list_is_refused_with_its_cause(project, text, message):
    ran = project.cli("plan", project.tiny(text))
    assert ran.status == 2
    assert message in ran.err
