"""Ids of runs with a user's code: two trainings never share one, and no harmless edit makes one."""

import sys

import pytest
import torch

from dtcore.checkpoint.format import CheckpointError
from dtcore.data import generate
from dtcore.plugins.sources import sources_of
from dtsweep.api import UserError, load_network
from dtsweep.user_code.recording import dependencies
from tests.weights import checkpoint_of, same_weights

CLASSES = '''
"""Some classes."""
import math
from dtcore.methods import Progressive, TokenByToken
from dtcore.networks import DeepThinking

def scale():
    return 0.5

class Deeper(DeepThinking):
    def __init__(self, settings, blocks: int = 1):
        super().__init__(settings)

class Scaled(DeepThinking):
    def read(self, state):
        """Logits."""
        return scale() * super().read(state)  # Halved.

class Normed(DeepThinking):
    def __init__(self, settings, momentum: float = 0.1, loops: int = 2):
        super().__init__(settings)

class Counts(TokenByToken):
    def extra_terms(self, states, logits, batch):
        return {"size": self.settings.max_iters * states[-1].square().mean()}

class Taxed(Progressive):
    def extra_terms(self, states, logits, batch):
        return {"size": self.settings.tau * self.settings.lr_factor * states[-1].square().mean()}

def metric(logits, targets, inputs):
    return math.pi * logits.flatten(1).amax(dim=1)
'''
READER = """
from functools import cache
from pathlib import Path
from dtcore.networks import DeepThinking
from dtcore.problems.prefix_sums import PrefixSums

def number(name="number.txt"):
    return float((Path(__file__).parent / name).read_text())

%s

class Reader(DeepThinking):
    def __init__(self, settings, file: str = "number.txt"):
        super().__init__(settings)
        self.file, self.early = file, %s

    def read(self, state):
        return self.early * %s * super().read(state)

class Bits(PrefixSums):
    def generate(self, size, count, stream):
        return super().generate(size, count, stream) * (number() > 1)
"""
WAYS = {
    "as it is imported": ("NUMBER = number()", "NUMBER", "1"),
    "as it is built": ("", "number(file)", "1"),
    "once, in a pass": ("number = cache(number)", "1", "number(self.file)"),
}


@pytest.fixture
def mine(project):
    (project.root / "mine.py").write_text(CLASSES)
    return project


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def logits_of(network):
    inputs = torch.from_numpy(generate("prefix_sums", 4, 3).encode()[0])
    return network.read(network.step(*network.start(inputs), 0)).detach()


@pytest.mark.parametrize(
    "text",
    [
        "base: {model: mine:Deeper}\nablate: {blocks: [3]}",
        "base: {method: mine:Counts, problem: addition, train_data: 2}\ngrid: {max_iters: [2, 3]}",
        "base: {method: mine:Taxed}\ngrid: {tau: [0.01, 1]}",
        "base: {method: mine:Taxed}\ngrid: {lr_factor: [0.1, 1]}",
    ],
)
def test_a_setting_that_a_users_class_may_read_makes_another_net(mine, text):
    ran = mine.run(mine.tiny(f"{text}\nevaluate: {{examples: 4}}"))
    assert (ran.status, "no effect" in ran.err) == (0, False), ran.err
    one, other = (checkpoint_of(mine, run_id).last for run_id in mine.table("runs").run_id)
    assert one.keys() != other.keys() or not same_weights(one, other)


def test_a_subclass_and_its_base_share_a_setting_and_the_subclasss_default(mine):
    mine.run(mine.tiny("arms: {mine: {model: mine:Deeper}, one: {blocks: 1}, two: {}}"))
    runs = mine.table("runs")
    assert runs.blocks.tolist() == [1, 1, 2]
    assert same_weights(*(checkpoint_of(mine, run_id).last for run_id in runs.run_id[:2]))


@pytest.mark.parametrize(
    ("base", "message"),
    [
        ("model: mine:Normed", ""),
        ("model: mine:Normed, optimizer: sgd", "another default for momentum than SGD has"),
        ("model: mine:Normed, optimizer: sgd, momentum: 0.5", ""),
        ("model: mine:Normed, problem: mazes, train_data: 3, loops: 3", "base.loops is 3. Use"),
        ("model: mine:Deeper, blocks: 0", "spec.yaml:2: base.blocks is 0. Use a number"),
    ],
)
def test_a_name_that_two_parts_declare_must_suit_both(mine, base, message):
    ran = mine.cli("plan", mine.tiny(f"base: {{{base}}}"))
    assert (ran.status, message in ran.err) == (2 if message else 0, True), ran.err


@pytest.mark.parametrize(
    ("old", "new", "trains"),
    [
        ("# Halved.", "# Half.\n\n", False),
        ('"""Logits."""', "", False),
        ("Some classes.", "Other words.", False),
        ("def metric", "def unused():\n    return 1\n\ndef metric", False),
        ("math.pi * ", "math.e * ", False),
        ("return 0.5", "return 0.25", True),
        ("scale() * ", "-scale() * ", True),
    ],
)
def test_only_an_edit_that_a_class_reaches_trains_again(mine, old, new, trains):
    spec = mine.tiny("base: {model: mine:Scaled}\nevaluate: {data: 5, metrics: mine:metric}")
    mine.run(spec)
    edit(mine.root / "mine.py", old, new)
    assert (mine.run(spec).status, mine.epochs_trained) == (0, 3 if trains else 0)


def test_a_library_that_only_the_metric_imports_trains_nothing(mine):
    spec = mine.tiny("base: {model: mine:Scaled}")
    mine.run(spec)
    edit(mine.root / "mine.py", "import math", "from scipy import constants")
    edit(mine.root / "mine.py", "math.pi", "constants.pi")
    assert (mine.run(spec).status, mine.epochs_trained) == (0, 0)


def test_a_function_that_is_found_by_its_name_counts(mine):
    edit(mine.root / "mine.py", "scale() * ", "globals()['sca' + 'le']() * ")
    mine.run(spec := mine.tiny("base: {model: mine:Scaled}"))
    edit(mine.root / "mine.py", "return 0.5", "return 0.25")
    assert (mine.run(spec).status, mine.epochs_trained) == (0, 3)


@pytest.mark.parametrize("way", WAYS)
def test_a_changed_file_makes_new_runs_and_the_old_net_keeps_the_old_file(project, way):
    (project.root / "reader.py").write_text(READER % WAYS[way])
    (file := project.root / "number.txt").write_text("2")
    spec = project.tiny("base: {model: reader:Reader}\ngrid: {width: [4, 6]}")
    assert project.run(spec).status == 0
    first = project.table("runs").run_id[0]
    before = logits_of(load_network(first))

    file.write_text("3")
    assert (project.run(spec).status, project.epochs_trained) == (0, 6)
    assert torch.equal(logits_of(load_network(first)), before)
    file.write_text("2")
    assert (project.run(spec).status, project.epochs_trained) == (0, 0)


def test_a_file_counts_only_for_the_runs_that_read_it(project):
    (project.root / "reader.py").write_text(READER % WAYS["once, in a pass"])
    for name in "ab":
        (project.root / name).write_text("2")
    project.run(spec := project.tiny("base: {model: reader:Reader}\ngrid: {file: [a, b]}"))
    (project.root / "b").write_text("3")
    assert (project.run(spec).status, project.epochs_trained) == (0, 3)


def test_a_problem_whose_file_has_changed_gets_new_examples(project):
    (project.root / "reader.py").write_text(READER % WAYS["as it is built"])
    losses = []
    for number in "12":
        (project.root / "number.txt").write_text(number)
        assert project.run(project.tiny("base: {problem: reader:Bits}")).status == 0
        losses.append(project.table("history").loss.tolist())
    assert losses[0] != losses[1]


def test_a_file_that_changes_during_a_sweep_fails_the_run(project):
    (project.root / "reader.py").write_text(READER % WAYS["as it is built"])
    (file := project.root / "number.txt").write_text("2")
    project.halt = lambda job, event: event.kind == "epoch" and not file.write_text("30")
    ran = project.run(project.tiny("base: {model: reader:Reader}"))
    assert (ran.status, "number.txt has changed since" in " ".join(ran.out.split())) == (1, True)


def test_an_upgraded_package_makes_new_runs(mine, monkeypatch):
    site = mine.root / "site-packages"
    (about := site / "gains-1.0.dist-info").mkdir(parents=True)
    (about / "METADATA").write_text("Name: gains\nVersion: 1.0\n")
    (about / "top_level.txt").write_text("gains")
    (site / "gains.py").write_text("GAIN = 1")
    monkeypatch.syspath_prepend(site)
    monkeypatch.delitem(sys.modules, "gains", raising=False)
    monkeypatch.setattr(dependencies, "_packages", dependencies._packages.__wrapped__)
    edit(mine.root / "mine.py", "    return 0.5", "    import gains\n    return gains.GAIN")
    mine.run(spec := mine.tiny("base: {model: mine:Scaled}"))
    assert (mine.run(spec).status, mine.epochs_trained) == (0, 0)
    edit(about / "METADATA", "1.0", "1.1")
    assert (mine.run(spec).status, mine.epochs_trained) == (0, 3)


def test_stored_weights_run_on_the_code_that_trained_them(mine):
    mine.run(mine.tiny("base: {model: mine:Scaled}"))
    (run_id,) = mine.table("runs").run_id
    before = logits_of(load_network(run_id))
    edit(mine.root / "mine.py", "return 0.5", "return 0.25")
    assert torch.equal(logits_of(load_network(run_id)), before)
    with pytest.raises(CheckpointError, match="edited after it was trained"):
        checkpoint_of(mine, run_id).network()

    (mine.root / "mine.py").unlink()
    assert torch.equal(logits_of(load_network(run_id)), before)
    next(mine.root.glob("results/code/*/mine.py")).unlink()
    with pytest.raises(UserError, match="It was trained with the code in"):
        load_network(run_id)


def test_a_file_that_the_code_names_counts_though_it_is_not_seen_to_be_opened(mine):
    edit(mine.root / "mine.py", "import math", "import math\nTABLE = 'table.h5'")
    (file := mine.root / "table.h5").write_text("1")
    mine.run(spec := mine.tiny("base: {model: mine:Scaled}"))
    file.write_text("2")
    assert (mine.run(spec).status, mine.epochs_trained) == (0, 3)


def test_a_library_that_pip_put_in_a_folder_of_its_own_is_not_the_users_code(project, monkeypatch):
    for folder in ("target/library", "target/library-1.0.dist-info", "target/helpers"):
        (project.root / folder).mkdir(parents=True)
    for package in ("library", "helpers"):
        (project.root / "target" / package / "__init__.py").touch()
    (project.root / "target/uses_both.py").write_text("import helpers, library")
    monkeypatch.syspath_prepend(project.root / "target")
    assert [source.module for source in sources_of("uses_both")] == ["helpers", "uses_both"]
