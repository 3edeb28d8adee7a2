import pytest

RULE = "variables: {base_lr: 0.04}\nbase: {lr: '= base_lr * 4 / width'}\n"


def rates(project, text, *sets):
    return [cell.settings.lr for cell in project.plan(project.tiny(text), *sets).sweep.cells]


def test_a_variable_is_set_varied_and_inherited_like_a_setting(project):
    assert rates(project, RULE + "grid: {width: [4, 8]}") == [0.04, 0.02]
    assert rates(project, RULE + "grid: {base_lr: [0.1, 0.2]}") == [0.1, 0.2]
    assert rates(project, RULE + "arms: {a: {}, b: {base_lr: 0.5}}") == [0.04, 0.5]
    assert rates(project, RULE, "base_lr=1e-3") == [1e-3]
    child = project.write("extends: spec.yaml\nvariables: {base_lr: 0.3}", "child")
    assert project.plan(child).sweep.cells[0].settings.lr == 0.3


def test_a_runs_id_has_the_value_and_not_the_variable(project):
    by_rule, plain = (project.plan(project.tiny(text)) for text in (RULE, "base: {lr: 0.04}"))
    assert by_rule.sweep.cells[0].runs == plain.sweep.cells[0].runs


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("variables: {base_lr: 0.1}", "no formula reads it"),
        (RULE + "grid: {base_lr: [1, 2], lr: [0.1]}", "no formula reads it"),
        ("variables: {lr: 0.1}", "is a setting"),
        ("variables: {min: 0.1}", "has a name that dtsweep uses"),
        ("variables: {base-lr: 0.1}", "cannot be named in a formula"),
        (RULE.replace("0.04", "fast"), "Use a number"),
    ],
)
def test_a_variable_that_cannot_work_is_refused(project, text, message):
    ran = project.cli("plan", project.tiny(text))
    assert ran.status == 2
    assert message in " ".join(ran.err.split())
