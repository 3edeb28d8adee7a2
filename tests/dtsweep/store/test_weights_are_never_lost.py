"""No command ends with worse weights than the store had, whatever else has happened to it."""

import io
import random
import shutil
from pathlib import Path

import pytest
import torch

from dtcore.checkpoint import Checkpoint
from dtcore.checkpoint.format import CheckpointError
from dtsweep.store.store import Store
from dtsweep.store.weights import describes
from tests.dtsweep.store.test_merge import THERE, files, run_until


def only_run(results="results"):
    (run,) = Store(Path(results)).runs()
    return run


def cut(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def sound_weights(results):
    """Return each checkpoint that opens, by run id."""
    checkpoints = {}
    for run in Store(Path(results)).runs():
        try:
            checkpoints[run.path.name] = Checkpoint.load(run.checkpoint)
        except (CheckpointError, FileNotFoundError):
            continue
    return checkpoints


def test_a_record_that_is_ahead_of_its_checkpoint_is_not_believed(project):
    run_until(project, 1, "tiny.yaml", *THERE)
    early = only_run("there").checkpoint.read_bytes()
    project.run("tiny.yaml", *THERE)
    only_run("there").checkpoint.write_bytes(early)  # As a merge sees a run that is training.
    assert project.cli("merge", "there").status == 0
    assert project.table("runs", "tiny")[["state", "epochs_done"]].values.tolist() == [
        ["partial", 1]
    ]
    assert project.table("curves", "tiny").empty
    assert (project.run("tiny.yaml").status, project.epochs_trained) == (0, 2)

    child = project.tiny("base: {init_from: {sweep: tiny}}")
    assert "not those that its record describes" in project.cli("plan", child, *THERE).err
    project.cli("clean", "--optimizers", "--delete", *THERE)
    assert Checkpoint.load(only_run("there").checkpoint).optimizer


def test_a_sound_checkpoint_replaces_a_truncated_one_and_the_results_stay(project):
    project.run("tiny.yaml", "--set=evaluate=7")
    project.run("tiny.yaml", *THERE)
    curves = project.table("curves", "tiny")
    cut(only_run().checkpoint)
    assert project.cli("merge", "there").status == 0
    assert Checkpoint.load(only_run().checkpoint).finished
    assert project.table("curves", "tiny").equals(curves)


def test_a_complete_record_without_weights_does_not_replace_a_partial_run(project):
    run_until(project, 2, "tiny.yaml")
    project.run("tiny.yaml", *THERE)
    only_run("there").checkpoint.unlink()
    before = files(only_run().path)
    ran = project.cli("merge", "there")
    assert (ran.status, "has no weights" in ran.err, files(only_run().path)) == (1, True, before)


@pytest.mark.parametrize("harm", [cut, Path.unlink])
def test_clean_deletes_nothing_while_it_cannot_read_an_ancestors_record(project, harm):
    project.run("tiny.yaml")
    project.run(project.tiny("base: {init_from: {sweep: tiny}}", "child"))
    (child,) = project.table("runs", "child").run_id
    project.run(project.tiny("base: {init_from: {sweep: child}}"))
    for name in ("tiny", "child"):
        shutil.rmtree(project.store.sweep_folder(name))
    harm(project.store.run(child).path / "run.json")
    ran = project.cli("clean", "--delete")
    assert (ran.status, "Nothing was deleted" in ran.err) == (2, True)
    assert len(sound_weights("results")) == 3


@pytest.mark.parametrize("harm", [cut, Path.unlink])
def test_every_command_says_that_a_finished_runs_weights_are_gone(project, harm):
    project.run("tiny.yaml")
    harm(only_run().checkpoint)
    said = "The weights of 1 run are gone or damaged"
    assert said in project.cli("plan", "tiny.yaml").err
    assert said in project.run("tiny.yaml").out
    assert said in project.report("tiny")
    assert "weights gone" in project.cli("status", "tiny").out
    assert "1 run to train" in project.cli("plan", "tiny.yaml", "--set=evaluate=7").out


@pytest.mark.parametrize("change", [{"format": 99}, {"novelty": 1}])
def test_a_checkpoint_of_a_newer_release_is_not_called_damaged_or_replaced(project, change):
    run_until(project, 1, "tiny.yaml")
    project.run("tiny.yaml", *THERE)
    file = only_run().checkpoint
    torch.save(torch.load(file) | change, buffer := io.BytesIO())
    file.write_bytes(buffer.getvalue())
    with pytest.raises(CheckpointError, match="Keep it, and upgrade"):
        Checkpoint.load(file)
    assert (project.cli("merge", "there").status, project.run("tiny.yaml").status) == (1, 1)
    assert file.read_bytes() == buffer.getvalue()


def test_a_flipped_bit_is_damage(project):
    project.run("tiny.yaml")
    content = bytearray((file := only_run().checkpoint).read_bytes())
    weight = Checkpoint.load(file).last["head.4.weight"]
    content[content.index(weight.flatten()[:1].numpy().tobytes())] ^= 1
    with pytest.raises(CheckpointError, match="is damaged"):
        Checkpoint.from_bytes(bytes(content), file)


@pytest.mark.parametrize("seed", range(6))
def test_no_interleaving_of_commands_and_faults_makes_weights_worse(project, seed):
    draws, stores = random.Random(seed), ("one", "two")
    spec = project.tiny("seeds: 2")
    for store in stores:
        run_until(project, draws.randint(1, 6), spec, "--results", store)
    for _ in range(25):
        here, there = draws.sample(stores, 2)
        action = draws.choice(["run", "kill", "merge", "merge", "clean", "slim", "cut", "delete"])
        if action in ("cut", "delete"):
            candidates = [
                f for kind in ("pt", "json") for f in Path(here, "runs").rglob(f"*.{kind}")
            ]
            for file in draws.sample(sorted(candidates), min(1, len(candidates))):
                (cut if action == "cut" else Path.unlink)(file)
            continue
        before, offered, source = sound_weights(here), sound_weights(there), files(Path(there))
        if action in ("run", "kill"):
            run_until(
                project, draws.randint(1, 4) if action == "kill" else -1, spec, "--results", here
            )
        elif action == "merge":
            project.cli("merge", there, "--results", here)
        else:
            project.cli(
                "clean",
                "--delete",
                "--earlier" if action == "clean" else "--optimizers",
                "--results",
                here,
            )
        after = sound_weights(here)
        assert files(Path(there)) == source
        for run_id, earlier in before.items():
            assert len(after[run_id].history) >= len(earlier.history), action
            assert after[run_id].finished or after[run_id].optimizer, action
        for run_id, incoming in offered.items() if action == "merge" else ():
            record = Store(Path(here)).run(run_id).record()
            if incoming.finished or run_id in before:
                assert len(after[run_id].history) >= len(incoming.history)
                assert describes(record, after[run_id])
