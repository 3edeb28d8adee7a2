"""Settings that follow others, and constraints on a search."""

import pytest

SEARCH = """search:
  space: {width: {int: [2, 12]}, blocks: {int: [1, 4]}}
  samples: 6
  pruner: none
  objective: {data: 5, iterations: 2, examples: 10}
"""


def test_a_run_has_the_value_and_not_the_formula(project):
    base = "lr: '= 0.1 * 3 / width', lr_milestones: ['= epochs // 2', 9], epochs: '= 2 * max_iters'"
    spec = project.tiny(f"base: {{{base}}}\ngrid: {{width: [3, 6]}}")
    for cell, lr in zip(project.plan(spec).sweep.cells, (0.1, 0.05), strict=True):
        plain = (f"width={cell.settings.width}", f"lr={lr}", "epochs=4", "lr_milestones=[2, 9]")
        assert cell.runs == project.plan("tiny.yaml", *plain).sweep.cells[0].runs
    (cell,) = project.plan("tiny.yaml", "recall== blocks > 2").sweep.cells
    assert cell.settings.recall is False
    assert project.run(spec, "--set", "clip== 1 / width").status == 0


@pytest.mark.parametrize(
    ("value", "said"),
    [
        ("'= widht / 2'", 'has widht, which is not a setting or a variable. Did you mean "width"?'),
        ("'= lr'", "follows itself: lr -> lr."),
        ("'= clip'\n  clip: '= 2 * lr'", "follows itself:"),
        ("'= 1 / (width - 4)'", "fails where width is 4: division by zero."),
        ("'= -width'", 'is "-4". Use a number, above 0.'),
        ("'= 9 ** 9 ** 9'", "fails"),
        ("'= 3999999**3999999 % 7'", "a power is too large"),
        ("\"= '%999999999d' % 7\"", "what is not a number"),
        ("'= round(7, -999999999)'", 'is "0". Use a number, above 0.'),
        ("'= 2 ^ width'", "Write a power with **"),
        ("'= (width'", "is not arithmetic"),
        ("'= width.__class__'", "a formula cannot do"),
        ("\"= open('made', 'w')\"", "a formula cannot do"),
        ("${width}", "OmegaConf"),
        ("'= ${width} / 2'", "OmegaConf"),
    ],
)
def test_a_wrong_formula_is_refused_with_its_line(project, value, said):
    ran = project.cli("plan", project.tiny(f"base:\n  lr: {value}"))
    assert (ran.status, said in ran.err) == (2, True), ran.err
    assert ran.err.startswith(("spec.yaml:3: base.lr", "spec.yaml:4: base.clip"))
    assert not (project.root / "made").exists()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("base: {lr: ${width}}", "OmegaConf"),
        ("base: {epochs: '= width / 3'}", "round() gives one."),
        ("grid: {lr: ['= 1 / width']}", "in base, in an arm or with --set"),
        (SEARCH + "  where: ['width > 12']", "spec.yaml:7: search.where is met by none"),
        (SEARCH + "  where: [width * 2]", "search.where[0] is no condition"),
        (SEARCH + "  where: width < 5\n  start: {width: 8}", "does not meet search.where[0]"),
    ],
)
def test_other_mistakes_name_the_way_out(project, text, said):
    ran = project.cli("plan", project.tiny(text))
    assert (ran.status, said in ran.err) == (2, True), ran.err


def test_every_sample_meets_the_constraints_and_has_the_formulas(project):
    base = (
        "base: {model: transformer, positions: none, heads: 2, lr: '= 0.08 / width', epochs: 1}\n"
    )
    spec = project.tiny(base + SEARCH + "  where: ['width * blocks <= 16', 'width % heads == 0']")
    ran = project.run(spec)
    assert ran.status == 0, ran.err
    runs = project.table("runs").query("stage == 'search'")
    assert len(runs) == 6
    assert ((runs.width * runs.blocks <= 16) & (runs.width % 2 == 0)).all()
    assert runs.lr.tolist() == pytest.approx((0.08 / runs.width).tolist())
    same_at_the_base = project.plan(spec, "lr== 0.005 * width").studies[0].id
    assert same_at_the_base != project.plan(spec).studies[0].id
