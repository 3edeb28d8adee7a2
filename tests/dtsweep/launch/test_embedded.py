"""`dtsweep run` on the Ray that it starts itself."""

import os
import re
import signal
import tempfile

import pytest

from dtsweep.launch.cluster import connected, local_cpus
from dtsweep.text.errors import UserError
from tests.dtsweep.launch.processes import with_private_disk
from tests.project import SEARCH
from tests.weights import assert_same_bits, checkpoint_of

ONE_WORKER = {"RAY_OVERRIDE_RESOURCES": '{"CPU": 1}'}  # Each one takes seconds to import torch.
PATCH = """
import warnings
from dtcore.methods import Progressive

plain = Progressive.cross_entropy
Progressive.cross_entropy = lambda *given: 1000 * plain(*given)

class Patched(Progressive):
    def end_epoch(self):
        warnings.warn("Take care.")
        return {}

def zero(logits, targets, inputs):
    return [0] * len(logits)
"""


def folders(project, spec, *sets):
    cells = project.plan(spec, *sets).sweep.cells
    return [project.store.run(run_id) for cell in cells for run_id in cell.runs.values()]


def epochs_done(runs):
    return [len(record.history) if (record := run.record()) else 0 for run in runs]


def test_a_trial_that_raises_spares_the_rest_and_is_the_only_one_retried(project, start):
    spec = project.tiny("arms: {broken: {alpha: 0}, fine: {}, wild: {lr: 1e15, optimizer: sgd}}")
    broken = folders(project, spec)[0]
    broken.checkpoint.mkdir(parents=True)

    first = start(spec, env=ONE_WORKER)
    assert first.finish() == 1
    assert "127.0.0.1" in first.addresses
    assert any("raylet" in line for line in first.command_lines)
    assert not any(re.search(r"(dashboard|monitor)\.py", line) for line in first.command_lines)
    assert project.table("runs").state.tolist() == ["failed", "complete", "diverged"]
    assert "broken, seed 0: " in project.report()
    failed = project.json("status", "spec")["trials"][0]
    assert "Is a directory" in failed["error"]
    assert failed["log"] == str(broken.log)
    assert "IsADirectoryError" in broken.log.read_text()

    broken.checkpoint.rmdir()
    threads = min(2, local_cpus())
    with tempfile.TemporaryDirectory(prefix="é", dir="/tmp") as accented:
        second = start(spec, "--set", f"resources.cpu={threads}", env={"TMPDIR": accented})
        assert second.finish() == 0
    assert "Trained 1 run (3 epochs) and reused 2" in second.output
    assert broken.record().segments[0].threads == threads

    third = start(spec)
    assert third.finish() == 0
    assert "Ray" not in third.output
    assert "Trained 0 runs" in third.output

    (project.root / "reports/spec.html").unlink()
    piped = start(spec, prefix=["bash", "-o", "pipefail", "-c", '"$@" 2>&1 | true', "bash"])
    assert (piped.finish(), "broken" in project.report()) == (0, True)


def test_after_any_signal_the_same_command_ends_with_the_same_bits(project, start):
    spec = project.tiny("base: {epochs: 60, train_examples: 100}\ngrid: {alpha: [0.5, 1]}")
    runs, progress = folders(project, spec), [[0, 0]]
    for number, status in [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]:
        command = start(spec, env=ONE_WORKER)
        command.wait_until(lambda: sum(epochs_done(runs)) > sum(progress[-1]) + 2, "training")
        # A terminal sends Ctrl-C to the whole group.
        (os.killpg if number == signal.SIGINT else os.kill)(command.leader.pid, number)
        assert command.finish() == status
        assert status < 0 or "To go on, run:\n  dtsweep run spec.yaml" in command.output
        assert not project.json("status", "spec")["finished"]
        progress.append(epochs_done(runs))
    assert start(spec, env=ONE_WORKER).finish() == 0

    for run in runs:
        trained = [line.split()[2] for line in run.log.read_text().splitlines() if "loss" in line]
        assert (
            len(trained) == len(set(trained)) >= 57
        )  # A kill can come between a save and its line.
    project.run(spec, "--results", "whole")
    for table in ("curves", "history"):
        ours, whole = project.table(table), project.table(table, "spec", "--results", "whole")
        columns = ours.columns.drop("seconds", errors="ignore")
        assert ours[columns].equals(whole[columns])


def test_a_search_that_is_killed_goes_on_as_if_it_had_not_been(project, start):
    spec = project.tiny(SEARCH + "  concurrency: 1\n  confirm: {top: 1, seeds: 2}")
    command = start(spec, env=ONE_WORKER)
    command.wait_until(
        lambda: len(list(project.root.glob("results/**/samples/*.json"))) > 2, "samples"
    )
    assert project.run(spec).status == 2  # One search, one driver.
    command.leader.kill()
    command.finish()
    assert not project.json("status", "spec")["finished"]

    assert start(spec, env=ONE_WORKER).finish() == 0
    project.run(spec, "--results", "whole")
    assert "pruned" in project.table("samples").state.tolist()
    for table in ("samples", "summary"):
        ours, whole = project.table(table), project.table(table, "spec", "--results", "whole")
        columns = ours.columns.drop("seconds", errors="ignore")
        assert ours[columns].equals(whole[columns])


def test_resources_that_no_node_has_are_refused_and_no_record_is_replaced(project, start):
    project.run("tiny.yaml")
    command = start("tiny.yaml", "--set", "resources.cpu=4096", "--set", "seeds=2")
    assert command.finish() == 2
    assert "no node has cpu: 4096" in command.output
    assert len(project.table("runs", "tiny")) == 1


def test_a_full_disk_is_explained_and_no_finished_run_is_lost(project, start):
    (project.root / "small").mkdir()
    prefix = with_private_disk(project.root / "small", "400k")
    if prefix is None:
        pytest.skip("needs a mount namespace, for a small disk")
    spec = project.tiny("grid: {width: [4, 128]}")
    keep = ["sh", "-c", '"$@"; status=$?; cp -r small results; exit $status', "sh"]
    command = start(spec, "--results", "small", prefix=[*prefix, *keep], env=ONE_WORKER)
    assert command.finish() == 1
    assert "checkpoint.pt: No space left on device. Free some space" in command.output
    assert project.table("runs").state.tolist() == ["complete", "failed"]
    assert project.run(spec).status == 0
    assert project.epochs_trained == 3


@pytest.mark.parametrize(
    ("address", "way_out"),
    [("127.0.0.1", "use HOST:PORT"), ("ray://127.0.0.1:1", "ray job submit")],
)
def test_an_address_that_is_not_host_and_port_is_refused(address, way_out):
    with pytest.raises(UserError, match=way_out), connected(address):
        pass


def test_a_patch_in_one_arms_module_reaches_no_other_run(project, start):
    (project.root / "patch.py").write_text(PATCH)
    plain = project.tiny("seeds: 2", "plain")
    project.run(plain, "--results", "alone")
    text = "arms: {patched: {method: patch:Patched}, control: {}}\nseeds: 2\n"
    spec = project.tiny(text + "evaluate: {examples: 4, metrics: patch:zero}")
    launch = start(spec, env=ONE_WORKER)
    assert launch.finish() == 0, launch.output
    assert "Error" not in launch.output
    runs, losses = project.table("runs"), project.table("history").groupby("run_id").loss.min()
    assert (losses[runs.run_id] > 100).tolist() == [True, True, False, False]
    assert "UserWarning: Take care." in project.store.run(runs.run_id[0]).log.read_text()
    assert "printed or warned in 2 runs" in launch.output
    for run_id in runs.run_id[2:]:
        assert_same_bits(checkpoint_of(project, run_id), checkpoint_of(project, run_id, "alone"))
