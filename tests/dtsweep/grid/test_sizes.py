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
        ("{data: [5]}", [(5, 4)]),
        ("{iterations: {per_size: 2}}", [(4, 8)]),
    ],
)
def test_each_size_is_the_evaluation_that_it_would_be_alone(project, entry, alone):
    written = ", ".join(f"{{data: {size}, iterations: {count}}}" for size, count in alone)
    assert evaluations(project, f"evaluate: {entry}") == evaluations(
        project, f"evaluate: [{written}]"
    )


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
        ("evaluate: {data: []}", "data is empty"),
        ("evaluate: {data: [0, 7]}", "data has a size of 0"),
        ("evaluate: {data: [[5, 7]]}", "data does not fit prefix_sums. Use a size"),
        ("evaluate: {iterations: {per_size: 0}}", "above 0"),
        ("evaluate: {iterations: {times: 2}}", "such as {per_size: 1.5}"),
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
