"""A stranger merges a pack, verifies it and extends it."""

import json
import re
import shlex
import zipfile

import numpy as np
import pytest

from dtcore.results.records import pack_scores
from tests.manual import write_own_classes

SPEC = """
base: {problem: flood:Flood, model: gated:Gated, train_data: 3, epochs: 2}
seeds: 2
evaluate:
  - {data: 3, iterations: 4, examples: 60, checkpoint: [1, best], allow_overlap: true}
  - {data: 5, iterations: 3, examples: 20, restarts: 2}
"""


@pytest.fixture
def stranger(project, monkeypatch):
    """The project's folder becomes another, which has only the pack."""
    write_own_classes(project.root)
    assert project.run(project.tiny(SPEC)).status == 0
    (elsewhere := project.root / "elsewhere").mkdir()
    assert project.cli("pack", "spec", "elsewhere/pack.zip").status == 0
    for file in project.root.glob("*.py"):
        file.unlink()
    project.root = elsewhere
    monkeypatch.chdir(elsewhere)
    return project


def edit_a_score(change):
    with zipfile.ZipFile("pack.zip") as pack:
        files = {name: pack.read(name) for name in pack.namelist()}
    results = {n: json.loads(files[n]) for n in files if "/evaluations/" in n}
    name = next(name for name, result in results.items() if len(result["accuracy"]) == 4)
    change(results[name])
    with zipfile.ZipFile("pack.zip", "w") as pack:
        for member, content in (files | {name: json.dumps(results[name])}).items():
            pack.writestr(member, content)


def test_three_commands_merge_verify_and_extend_it(stranger):
    said = " ".join(stranger.cli("merge", "pack.zip").out.split())
    verify, run = (shlex.split(command)[1:] for command in re.findall(r"`(.*?)`", said))
    assert "run the sender's code" in said
    ran = stranger.cli(*verify)
    assert (ran.status, "agree with the weights: 6." in ran.out) == (0, True), ran.out
    assert stranger.cli(*verify, "--examples=7").status == 0
    assert (stranger.run(*run[1:], "--set=seeds=3").status, stranger.epochs_trained) == (0, 2)
    requirements = (stranger.store.source_folder("spec") / "requirements.txt").read_text()
    assert re.search(r"^torch==2[\d.]+$", requirements, re.MULTILINE)


def last_score(result):
    result["accuracy"][-1] = 0.9


def with_its_examples(result):
    result["accuracy"][-1], result["example_scores"] = 1, pack_scores(np.ones(60))


def earlier_score(result):
    result["accuracy"][0] = 0.9


@pytest.mark.parametrize(
    ("change", "flags"),
    [
        (last_score, ["--examples=5"]),
        (with_its_examples, []),
        (with_its_examples, ["--examples=20"]),
        (earlier_score, []),
    ],
)
def test_a_score_that_was_edited_is_named(stranger, change, flags):
    edit_a_score(change)
    stranger.cli("merge", "pack.zip")
    ran = stranger.cli("verify", "spec", *flags)
    assert (ran.status, ran.out.count("Differs: baseline, seed ")) == (1, 1), ran.out


def test_a_run_without_weights_or_called_diverged_does_not_pass(stranger):
    stranger.cli("merge", "pack.zip")
    first, second = stranger.store.runs()
    first.checkpoint.unlink()
    record = second.path / "run.json"
    record.write_text(record.read_text().replace('"state":"complete"', '"state":"diverged"'))
    ran = stranger.cli("verify", "spec")
    assert ran.status == 1
    assert "Differences: 1. Not checked: 4." in " ".join(ran.out.split())
