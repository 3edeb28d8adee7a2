import pytest

SCORES = """
def most_ones(logits, inputs, state):
    assert len(state) == len(inputs)
    return (logits[:, 1] > logits[:, 0]).sum(dim=1)

def fewest_ones(logits, inputs, state):
    return -most_ones(logits, inputs, state)

def of_the_batch(logits, inputs, state):
    return logits.mean()

def ones(logits, targets, inputs):
    return most_ones(logits, inputs, inputs)
"""
TEST = (
    "{data: 9, iterations: 1, examples: 20, restarts: 8, noise: 9, metrics: mine:ones, choose: %s}"
)


def test_a_users_score_chooses_the_restart_and_an_edit_of_it_tests_again(project):
    (project.root / "mine.py").write_text(SCORES)
    spec = project.tiny(f"evaluate: [{TEST % 'mine:most_ones'}, {TEST % 'mine:fewest_ones'}]")
    assert project.run(spec).status == 0
    most, fewest = project.table("metrics").value
    assert most > fewest + 1
    (project.root / "mine.py").write_text(SCORES.replace("-most_ones", "+most_ones"))
    assert (project.run(spec).status, project.epochs_trained) == (0, 0)
    assert project.table("metrics").value.tolist() == [most, most]


@pytest.mark.parametrize(
    ("choice", "said"),
    [
        ("mine:of_the_batch", "one number for each example"),
        ("halt", "`halt_head: true`"),
        ("surest", "Use confident, steadiest, vote, halt"),
    ],
)
def test_a_choice_that_cannot_work_is_refused_by_plan(project, choice, said):
    (project.root / "mine.py").write_text(SCORES)
    ran = project.cli("plan", project.tiny(f"evaluate: [{TEST % choice}]"))
    assert (ran.status, said in ran.err) == (2, True)
