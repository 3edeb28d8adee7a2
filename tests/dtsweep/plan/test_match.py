"""Costs in the tables and the opening, and `match`."""

import pytest

from dtsweep.report.opening.summary import opening_of
from tests.dtsweep.made_up import made_up
from tests.dtsweep.own_net import write_net

RIVALS = "base: {width: 32, max_iters: 6}\narms: {Looped: {}, Deep: {model: feedforward}}\n"


def test_a_users_net_is_counted_as_by_hand(project):
    write_net(project)
    tests = "evaluate: [{data: 7, iterations: 3}, {data: 7, iterations: 3, restarts: 2}]"
    project.run(project.tiny(f"base: {{model: 'mine:Mine', alpha: 0}}\n{tests}"))
    first, cell, last = 2 * 4, 2 * 2 * 4 * 16, 2 * 4 * 2  # At a position.
    curves = project.table("curves").groupby("restarts").flops
    one = [7 * (first + n * cell + last) for n in (1, 2, 3)]
    assert curves.get_group(1).tolist()[:3] == one
    assert curves.get_group(2).tolist() == [2 * count for count in one]
    (trained,) = project.table("runs").train_flops
    examples = 3 * 40  # A string's first position has no earlier state to pass a gradient to.
    assert trained == pytest.approx(examples * 4 * (2 * first + 3 * (2 * cell + last)), rel=0.05)
    assert project.table("summary").train_flops.tolist() == [trained] * 2
    assert "Accuracy against FLOPs" in project.report()


@pytest.mark.parametrize(("width", "said"), [(4, None), (5, "1.5 times the parameters")])
def test_the_opening_says_when_the_winner_is_larger(project, width, said):
    arms = f"arms: {{Small: {{}}, Other: {{width: {width}, lr: 0.5}}}}\nseeds: 3"
    opening = " ".join(opening_of(made_up(project, arms, lambda s: [s.lr])).sentences)
    assert ("may account" in opening) == bool(said)
    assert not said or f"Against Small, Other had {said}," in opening


def test_the_opening_says_when_the_winner_trained_for_longer(project):
    base = "base: {train_data: 2, train_examples: 200, width: 16, alpha: 0}\nseeds: 2\n"
    tests = "evaluate: {data: 2, iterations: 2, examples: 40, allow_overlap: true}\n"
    ran = project.run(
        project.tiny(f"{base}{tests}arms: {{Short: {{epochs: 1, lr: 1e-6}}, Long: {{}}}}")
    )
    assert "Against Short, Long had 3.0 times the FLOPs in training," in ran.out


def test_match_finds_the_width_that_trying_every_one_does(project):
    looped, deep = project.plan(project.tiny(RIVALS + "match: {parameters: width}")).sweep.cells
    every = project.plan(project.tiny(RIVALS + f"grid: {{width: {[*range(10, 20)]}}}", "all"))
    sizes = {c.settings.width: c.net.parameters for c in every.sweep.cells if c.arm == "Deep"}
    best = min(sizes, key=lambda width: abs(sizes[width] - looped.net.parameters))
    assert (looped.settings.width, deep.settings.width) == (32, best)
    assert deep.runs == project.plan("all.yaml", f"width={best}").sweep.cells[1].runs
    assert (
        f"Deep gets width={best}, for {sizes[best]:,} parameters"
        in project.cli("plan", "spec.yaml").out
    )


def test_match_keeps_to_widths_that_a_net_takes_and_to_each_grid_point(project):
    arms = "arms: {DT: {}, Looped: {model: transformer, heads: 2}}\ngrid: {blocks: [1, 4]}"
    text = f"base: {{width: 64, lr: '= 0.64 / width'}}\n{arms}\nmatch: {{parameters: width}}"
    cells = project.plan(project.tiny(text)).sweep.cells
    for baseline, cell in zip(cells[:2], cells[2:], strict=True):
        assert cell.net.parameters == pytest.approx(baseline.net.parameters, rel=0.1)
        assert cell.settings.width % 2 == 0
        assert cell.settings.lr == pytest.approx(0.64 / cell.settings.width)


def test_matched_training_costs_what_the_baselines_does(project):
    text = "base: {epochs: 2, alpha: 0}\ngrid: {max_iters: [8, 2]}\nmatch: {train_flops: epochs}"
    project.run(project.tiny(text))
    runs = project.table("runs")
    assert runs.epochs.tolist() == [2, 7]
    assert runs.train_flops[1] == pytest.approx(runs.train_flops[0], rel=0.1)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            "match: {parameters: epochs}",
            "spec.yaml:4: match.parameters cannot bring Deep within 10%",
        ),
        ("match: {parameters: widht}", 'Did you mean "width"?'),
        ("match: {parameters: lr}", "no whole-number setting"),
        ("match: {params: width}", 'Did you mean "parameters"?'),
        ("match: {parameters: width}\ngrid: {width: [8, 16]}", "and so does grid.width"),
    ],
)
def test_a_match_that_cannot_be_made_is_refused(project, text, said):
    ran = project.cli("plan", project.tiny(RIVALS + text))
    assert (ran.status, said in ran.err) == (2, True), ran.err


def test_a_cell_with_a_grid_of_its_own_is_matched_to_the_baseline_that_judges_it(project):
    arms = "arms: {Looped: {}, Deep: {model: feedforward, grid: {alpha: [0, 1]}}}"
    text = f"base: {{width: 32}}\n{arms}\ngrid: {{blocks: [1, 4]}}\nmatch: {{parameters: width}}"
    rows = made_up(project, text, lambda s: [0.5]).headline.rows
    assert len(rows) == 4
    for row in rows:
        assert row.group.parameters == pytest.approx(row.other.parameters, rel=0.1)


UNCOUNTED = """
import torch
from dtcore.networks import Network

class Mine(Network):
    def __init__(self, settings):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.ones(2, 1))

    def start(self, inputs):
        return inputs, inputs

    def step(self, state, context, done):
        return state + context

    def read(self, state):
        return self.gain * state
"""


@pytest.mark.parametrize("baseline", ["Mine", "Ours"])
def test_flops_that_cannot_be_counted_are_not_matched(project, baseline):
    (project.root / "mine.py").write_text(UNCOUNTED)
    arms = f"arms: {{Mine: {{model: 'mine:Mine'}}, Ours: {{}}}}\nbaseline: {baseline}"
    ran = project.cli("plan", project.tiny(f"{arms}\nmatch: {{train_flops: epochs}}"))
    assert (ran.status, "train_flops cannot be counted for Mine" in ran.err) == (2, True), ran.err


def test_a_test_is_stored_before_its_net_is_run_to_count_it(project):
    stop = "if not self.last.weight.requires_grad and state.sum().item() != 0.5: raise SystemExit"
    write_net(project, stop)
    tests = "evaluate: {data: 20000, iterations: 1, examples: 1}"
    assert project.run(project.tiny(f"base: {{model: 'mine:Mine'}}\n{tests}")).status == 1
    assert len(project.table("curves")) == 1
