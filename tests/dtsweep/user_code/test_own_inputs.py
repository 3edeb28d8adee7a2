"""A run is reused only if its code would read and do the same again, however it gets its values."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from dtcore.plugins import classes
from dtsweep.api import load_network
from dtsweep.spec.document import as_yaml
from tests.weights import assert_resumes, assert_same_bits, checkpoint_of

LOSS = """\
import functools, importlib, os, runpy, sqlite3, sys
from pathlib import Path
import numpy as np
import torch
from dtcore.methods import Progressive

HERE = Path(__file__).parent
{top}

class Weighed(Progressive):
    updates = 0

    def extra_terms(self, states, logits, batch):
        self.updates += 1
        return {{"size": ({weight}) * states[-1].square().mean()}}
"""
LATE = "float((HERE / 'weight.txt').read_text()) if self.updates > 50 else 0"
WAYS = {
    "sys.path": ("sys.path.insert(0, str(HERE / 'lib'))\nimport knob", "knob.WEIGHT"),
    "import_module": ("", "importlib.import_module('beside').WEIGHT"),
    "runpy": ("WEIGHT = runpy.run_path(str(HERE / 'beside.py'))['WEIGHT']", "WEIGHT"),
    "exec": ("exec((HERE / 'beside.py').read_text())", "WEIGHT"),
    "a variable, on import": ("WEIGHT = float(os.environ['WEIGHT'])", "WEIGHT"),
    "a variable, late": ("", "float(os.getenv('WEIGHT')) if self.updates > 50 else 0"),
    "a file, late": ("", LATE),
    "a module, late": ("", "importlib.import_module('beside').WEIGHT if self.updates > 50 else 0"),
    "a file that C opens": (
        "def weight():\n    return sqlite3.connect(HERE / 'table').execute('select * from t')",
        "weight().fetchone()[0]",
    ),
}
SPEC = "base: {method: 'mine:Weighed', batch_size: 2, alpha: 0}\n"
"""An epoch has 20 updates."""


def write_loss(project, top="", weight="0"):
    (project.root / "mine.py").write_text(LOSS.format(top=top, weight=weight))


@pytest.fixture
def set_weight(project, monkeypatch):
    def everywhere(weight):
        (project.root / "lib").mkdir(exist_ok=True)
        for name in ("lib/knob.py", "beside.py"):
            (project.root / name).write_text(f"WEIGHT = {weight}")
        (project.root / "weight.txt").write_text(str(weight))
        monkeypatch.setenv("WEIGHT", str(weight))
        with closing(sqlite3.connect(project.root / "table")) as table:
            table.executescript(f"drop table if exists t; create table t as select {weight}")

    return everywhere


def trained(project, *arguments):
    ran = project.run(*arguments)
    assert ran.status == 0, ran.out + ran.err
    return project.epochs_trained


@pytest.mark.parametrize("way", WAYS)
def test_another_weight_trains_anew_and_the_first_finds_its_run_again(project, set_weight, way):
    write_loss(project, *WAYS[way])
    spec, outcomes = project.tiny(SPEC), []
    for weight in (0, 0, 9, 9, 0):
        set_weight(weight)
        outcomes.append((trained(project, spec), project.table("history")["size"].iloc[-1] > 0))
    assert outcomes == [(3, False), (0, False), (3, True), (0, True), (0, False)]


def test_a_problem_that_changes_unseen_gets_new_examples(project, set_weight):
    problem = """
from dtcore.problems.prefix_sums import PrefixSums

class Bits(PrefixSums):
    def generate(self, size, count, stream):
        return super().generate(size, count, stream) * (weight().fetchone()[0] > 1)
"""
    write_loss(project, WAYS["a file that C opens"][0] + problem)
    losses = []
    for weight in (0, 9):
        set_weight(weight)
        assert trained(project, project.tiny("base: {problem: 'mine:Bits'}")) == 3
        losses.append(project.table("history").loss.tolist())
    assert losses[0] != losses[1]


def test_a_file_that_was_looked_for_in_vain_counts_once_it_is_there(project, set_weight):
    top = (
        f"def weight(self):\n    try:\n        return {LATE}\n    except OSError:\n        return 0"
    )
    write_loss(project, top, "weight(self)")
    assert trained(project, spec := project.tiny(SPEC)) == 3
    set_weight(9)
    assert "weight.txt is not what it was" in project.cli("plan", spec, "--why").out
    assert trained(project, spec) == 3


def test_a_longer_run_does_not_go_on_from_one_that_read_something_else(project, set_weight):
    write_loss(project, weight=LATE.replace("self.updates > 50", "self.updates == 50"))
    set_weight(0)
    trained(project, spec := project.tiny(SPEC))
    assert trained(project, spec, "--set=epochs=4") == 1
    set_weight(9)
    later = project.write("runs_from: spec\nevaluate: 8", "later")
    assert "trained with other code, files" in project.cli("plan", later).err
    assert trained(project, spec, "--set=epochs=4") == 4


def test_a_search_does_not_keep_scores_from_before_the_change(project, set_weight):
    write_loss(project, weight=LATE)
    search = "search: {space: {lr: {choice: [0.01, 0.02]}}, samples: 2, objective: {data: 5}}"
    spec, outcomes = project.tiny(SPEC + search), []
    for weight in (0, 9, 9, 0):
        set_weight(weight)
        outcomes.append((trained(project, spec) > 0, set(project.table("samples").run_ids)))
    assert [trains for trains, _ in outcomes] == [True, True, False, False]
    assert outcomes[0][1] == outcomes[3][1]
    assert not outcomes[0][1] & outcomes[1][1]


def test_two_stores_whose_runs_read_different_things_are_not_merged(project, set_weight):
    write_loss(project, weight=LATE)
    for weight, results in ((0, "results"), (9, "there")):
        set_weight(weight)
        trained(project, project.tiny(SPEC, results), "--results", results)
    ran = project.cli("merge", "there")
    assert (ran.status, project.store.sweep_names()) == (1, ["results"])
    assert "read or did other things" in ran.err


def test_a_project_that_is_moved_reuses_its_runs(
    project, set_weight, tmp_path_factory, monkeypatch
):
    write_loss(project, weight=LATE)
    set_weight(9)
    trained(project, spec := project.tiny(SPEC))
    moved = shutil.copytree(project.root, tmp_path_factory.mktemp("moved") / "project")
    (project.root / "weight.txt").unlink()
    monkeypatch.chdir(moved)
    assert trained(project, spec) == 0


def in_a_new_process(*arguments):
    command = [sys.executable, "-m", "dtsweep", *arguments]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=240)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


OWN_FILES = """
def weight(self):
    with open(HERE / "log.txt", "a") as log:
        log.write("an update")
    (HERE / "log.txt").read_text()
    if self.updates == 55:
        torch.save(torch.rand(2), HERE / "latest.pt")
    if not (HERE / "cache.npy").exists():
        np.save(HERE / "cache.npy", np.loadtxt(HERE / "weight.txt"))
    return float(np.load(HERE / "cache.npy"))
"""


def test_files_that_the_code_writes_train_nothing_until_someone_edits_them(project, set_weight):
    write_loss(project, OWN_FILES, "weight(self)")
    set_weight(1)
    assert trained(project, spec := project.tiny(SPEC)) == 3
    assert "0 runs to train" in in_a_new_process("plan", spec)
    assert trained(project, spec, "--set=seeds=2") == 3
    assert trained(project, spec, "--set=seeds=2") == 0
    (cache := project.root / "cache.npy").write_bytes(cache.read_bytes()[:-1] + b"\x40")
    assert trained(project, spec) == 3


@pytest.mark.parametrize(
    "top",
    [
        "ALL = dict(os.environ), os.environ.copy()",
        "JOB = os.environ.get('SLURM_JOB_ID')",
        "os.environ['WEIGHT'] = '1'\nWEIGHT = os.environ['WEIGHT']",
    ],
)
def test_a_variable_that_the_code_does_not_depend_on_trains_nothing(project, monkeypatch, top):
    write_loss(project, top)
    for value, epochs in (("7", 3), ("8", 0)):
        for name in ("WEIGHT", "SLURM_JOB_ID"):
            monkeypatch.setenv(name, value)
        classes.reload_plugins(anew=True)
        assert trained(project, project.tiny(SPEC)) == epochs


METRIC = "def metric(logits, targets, inputs):\n    return 1 * logits.flatten(1).amax(dim=1)"
WRAPPER = "def timed(f):\n    def wrapper(*given):\n        return f(*given)\n    return wrapper"
REGISTRY = "ALL = []\ndef listed(f):\n    ALL.append(f)\n    return f"


@pytest.mark.parametrize(
    ("top", "weight", "trains"),
    [
        (f"@torch.no_grad()\n{METRIC}", "0", False),
        (f"{WRAPPER}\n@timed\n{METRIC}", "0", False),
        (METRIC, "0 * len([*self.modules()])", False),
        (
            METRIC,
            "0 * getattr(self, 'upd' + 'ates') * len(vars(self.train().eval().train()))",
            False,
        ),
        (f"{REGISTRY}\n@listed\n{METRIC}", "0 * len(ALL)", True),
        (METRIC, "0 * bool(getattr(sys.modules[__name__], 'met' + 'ric'))", True),
    ],
)
def test_a_function_counts_only_if_a_class_may_reach_it(project, top, weight, trains):
    write_loss(project, top, weight)
    trained(project, spec := project.tiny(SPEC))
    write_loss(project, top.replace("1 * logits", "2 * logits"), weight)
    assert trained(project, spec) == (3 if trains else 0)


def unpack(project, file, sweep):
    """Merge a pack that a release wrote, and put its code and its spec in the project."""
    assert project.cli("merge", str(Path(__file__).parents[1] / "packed" / file)).status == 0
    for source in project.store.code.glob("*/*.py"):
        shutil.copy(source, project.root)
    return project.write(as_yaml(project.store.sweep(sweep).spec), sweep)


def test_a_stored_run_whose_fingerprint_had_its_metric_is_still_found(project):
    spec = unpack(project, "wide_fingerprint.zip", "wide")
    (file := project.root / "decorated.py").write_text(file.read_text().replace("1 * ", "2 * "))
    assert trained(project, spec) == 0
    load_network(project.table("runs", "wide").run_id[0])
    file.write_text(file.read_text().replace("/ len", "* len"))
    assert trained(project, spec) == 2


def test_a_stored_footprint_still_vouches_for_its_run(project):
    spec = unpack(project, "footprints.zip", "late")
    assert [choice.search for choice in project.store.choices()] == ["late"]
    (stored,) = set(project.table("runs", "late").run_id)
    for weight, is_reused in (("2\n", True), ("3\n", False)):
        (project.root / "weight.txt").write_text(weight)
        trained(project, spec)
        assert (stored in set(project.table("runs", "late").run_id)) == is_reused
        assert stored not in {event.run_id for event in project.events if event.kind == "epoch"}


CACHES = {
    "functools": ("@functools.cache\ndef drawn():\n    return torch.rand(())", "drawn()"),
    "a dict": ("DRAWN = {}", "DRAWN[0] if DRAWN else DRAWN.setdefault(0, torch.rand(()))"),
    "on import": ("DRAWN = torch.rand(()) + np.random.rand()", "DRAWN"),
}


@pytest.mark.parametrize("cache", CACHES)
def test_a_cached_draw_follows_from_the_seed_alone(project, cache):
    write_loss(project, *CACHES[cache])
    assert_resumes(project, spec := project.tiny(SPEC + "seeds: [1]"))
    classes.reload_plugins(anew=True)
    trained(project, spec, "--set=seeds=2", "--results=both")
    (run_id,) = project.table("runs").run_id
    assert_same_bits(checkpoint_of(project, run_id), checkpoint_of(project, run_id, "both"))


def test_debug_and_ray_agree_on_code_that_caches_a_draw_and_extends_the_path(project, set_weight):
    top = f"{CACHES['functools'][0]}\n{WAYS['sys.path'][0]}\n{WAYS['a variable, on import'][0]}"
    write_loss(project, top, f"drawn() * knob.WEIGHT * WEIGHT + ({LATE})")
    set_weight(2)
    spec = project.tiny(SPEC + "seeds: 2")
    in_a_new_process("run", spec, "--debug", "--results=debugged")
    in_a_new_process("run", spec, "--parallel=1")
    for run_id in project.table("runs").run_id:
        assert_same_bits(checkpoint_of(project, run_id), checkpoint_of(project, run_id, "debugged"))
        assert [*project.store.run(run_id).footprint().inputs] == ["./weight.txt"]


def test_code_that_draws_without_a_seed_is_refused(project):
    top = "@functools.cache\ndef drawn():\n    return np.random.default_rng().random()"
    write_loss(project, top, "drawn()")
    ran = project.cli("plan", project.tiny(SPEC))
    assert (ran.status, "Trained twice with one seed" in ran.err) == (2, True), ran.err


def test_without_the_fast_paths_nothing_that_they_made_is_reused(project):
    trained(project, spec := project.tiny("probes: [{kind: convergence, examples: 2}]"))
    later = project.write("runs_from: spec\nresources: {fast: false}\nevaluate: 4", "later")
    for options in ([], ["--set=resources.fast=true"]):
        assert trained(project, later, *options) == 0
        assert [event.kind for event in project.events] == ["evaluating", "done"]
    assert trained(project, spec, "--set=resources.fast=false", "--set=epochs=4") == 4
    assert trained(project, spec, "--set=resources.fast=false") == 3
    assert trained(project, spec, "--set=resources.fast=false", "--set=epochs=5") == 1
    assert trained(project, spec) == 0
