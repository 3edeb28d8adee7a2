"""A shared value is used or refused, and never ignored."""

import pytest

from tests.project import SEARCH

ARMS = """\
arms:
  A: {width: 6, evaluate: 5, probes: [], resources: {fast: true}}
  B: {width: 8, evaluate: 6, probes: [], resources: {fast: true}}
grid: {alpha: [0, 1]}
"""


@pytest.mark.parametrize(
    ("text", "key", "other"),
    [
        ("base: {width: 64}", "base.width", "arms.A.width at parent.yaml:3"),
        ("base: {width: 6}", "base.width", "arms.A.width at parent.yaml:3"),
        ("base: {alpha: 1}", "base.alpha", "grid.alpha at parent.yaml:5"),
        ("evaluate: 9", "evaluate", "arms.A.evaluate at parent.yaml:3"),
        ("probes: {kind: convergence}", "probes", "arms.A.probes at parent.yaml:3"),
        ("resources: {fast: false}", "resources.fast", "arms.A.resources.fast at parent.yaml:3"),
        ("base: {lr: 1}\narms: {C: {lr: 2}, D: {lr: 3}}", "base.lr", "arms.C.lr at spec.yaml:3"),
    ],
)
def test_a_value_that_every_cell_overrides_is_refused_with_both_places(project, text, key, other):
    project.tiny(ARMS, "parent")
    ran = project.cli("plan", project.write(f"extends: parent.yaml\n{text}"))
    assert ran.status == 2
    assert ran.err.startswith(f"spec.yaml:2: {key} has no effect")
    assert other in ran.err


def test_so_is_one_from_the_command_line(project):
    ran = project.cli("plan", project.tiny(ARMS), "--set=base.width=64")
    assert ran.err.startswith("--set: base.width has no effect")
    assert project.cli("plan", "spec.yaml", "--set=width=64").status == 0


def test_and_one_that_an_inherited_search_draws(project):
    project.tiny(SEARCH, "parent")
    ran = project.cli("plan", project.write("extends: parent.yaml\nbase: {lr: 1, lr_factor: 0.2}"))
    assert (ran.status, "base.lr has no" in ran.err, "lr_factor" in ran.err) == (2, True, False)


@pytest.mark.parametrize(
    "text",
    [
        ARMS,
        "base: {lr: 1}\narms: {C: {lr: 1}, D: {lr: 3}}",
        "base: {lr: 1}\narms: {C: {}, D: {lr: 3}}",
        "base: {lr: 1}\ngrid: {lr: [2, 3]}",
    ],
)
def test_overriding_what_is_inherited_or_used_is_fine(project, text):
    assert project.cli("plan", project.tiny(text)).status == 0


def test_a_spec_that_extends_a_winner_changes_it(project):
    project.run(project.tiny(SEARCH.replace("samples: 8", "samples: 2"), "search"))
    text = "extends: results/sweeps/search/best.yaml\nbase: {width: 6}\nevaluate: 9"
    (cell,) = project.plan(project.write(text)).sweep.cells
    assert (cell.settings.width, cell.evaluations[0].name) == (6, "9 bits")
