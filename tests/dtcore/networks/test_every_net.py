"""What holds for every built-in net: its declarations and its count of parameters."""

from dataclasses import replace

import pytest
import torch

from dtcore.build import build_network
from dtcore.checkpoint import Checkpoint
from dtcore.config.parts import BUILT_IN, part
from dtcore.data import generate
from dtcore.problems import settings_for
from dtsweep.cells.net_facts import net_facts_of
from dtsweep.store.ids import unused_settings

MODELS = list(BUILT_IN["model"])
SUBCLASS = """
from dtcore.networks.deep_thinking import DeepThinking

class Mine(DeepThinking):
    pass
"""


def example(name, **changes):
    """Return settings for the named net, and one input."""
    if name == "peers":
        return settings_for("sudoku", train_examples=5, **changes), torch.full((1, 9, 9), 9)
    problem = "parity" if part("model", name).reads_tokens else "mazes"
    settings = settings_for(
        problem, model=name, train_data=5, width=8, heads=2, max_iters=2, **changes
    )
    return settings, torch.from_numpy(generate(problem, 5, 1).encode()[0])


@pytest.mark.parametrize("name", MODELS)
def test_a_setting_that_a_model_ignores_changes_nothing_in_its_net(name):
    def facts(**changes):
        settings, inputs = example(name, **changes)
        network = build_network(settings)
        state, context = network.start(inputs)
        logits = network.read(network.advance(state, network.tokens(context)[0], 0, 2))
        return logits.tolist(), settings.lr_throttle and bool(network.recurrent_parameters())

    others = {"recall": False, "group_norm": True, "patch_size": 2, "lr_throttle": True}
    others["blocks"] = 1
    plain = facts(lr_throttle=False)
    unused = {n for n in others if facts(**{"lr_throttle": False, n: others[n]}) == plain}
    assert unused == unused_settings(example(name)[0]) & others.keys()


def test_a_subclass_of_the_deep_thinking_net_is_that_net(project):
    (project.root / "mine.py").write_text(SUBCLASS)
    project.run(project.tiny("grid: {model: [dt, mine:Mine]}"))
    built_in, subclass = project.table("history").groupby("run_id").loss.apply(list)
    assert built_in == subclass


def test_a_subclasss_untied_run_is_not_reused_and_still_opens(project):
    (project.root / "mine.py").write_text(SUBCLASS)
    (cell,) = project.plan(project.tiny("base: {model: mine:Mine}")).sweep.cells
    assert cell.runs[0] != "r4v5264jx7pfz2ci"  # The id under which it was built untied.
    untied = build_network(replace(cell.settings, model="feedforward"))
    weights = untied.state_dict()
    stored = Checkpoint(
        settings=cell.settings, history=(), last=weights, best=weights, optimizer={}
    )
    inputs = torch.from_numpy(generate("prefix_sums", 4, 5).encode()[0])
    states = [net.advance(*net.start(inputs), 0, 2) for net in (untied, stored.network())]
    assert torch.equal(*states)


@pytest.mark.parametrize(
    "changes",
    [{}, {"patch_size": 2, "recall": False}, {"halting": "act", "unshared_steps": True}],
    ids=str,
)
@pytest.mark.parametrize("name", MODELS)
def test_the_count_of_parameters_is_torchs(name, changes):
    settings, _ = example(name, **changes)
    if name == "feedforward" and "halting" in changes:
        settings = settings.changed(halting="none")
    counted = sum(weight.numel() for weight in build_network(settings).parameters())
    assert net_facts_of(settings).parameters == counted
