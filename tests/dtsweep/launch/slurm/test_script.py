"""`dtsweep slurm` without a Slurm. `tests/clusters` runs it on one."""

import importlib
import inspect
import os
import shlex
from unittest import mock

import pytest

from dtsweep.launch.slurm import batch


def test_the_printed_script_passes_every_flag_on_and_nothing_is_written(project):
    flags = ["--set", "lr_milestones=[1, 2]", "--name", "mine", "--results", "my results"]
    ran = project.cli("slurm", "tiny.yaml", *flags, "--print", "--", "-N", "2", "--comment=a b")
    *_, options, _, _, command = map(shlex.split, ran.out.splitlines())
    assert options == ["#SBATCH", "-N", "2", "--comment=a b"]
    results = project.root / "my results"
    assert {"--set=lr_milestones=[1, 2]", "--name=mine", f"--results={results}"} < set(command)
    assert not results.exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["tiny.yaml"], "There is no `sbatch` on this machine"),
        (["tiny.yaml", "--print", "--set", "lr=-1"], "lr"),
        (["tiny.yaml", "--print", "--parallel", "0"], "--parallel is 0"),
        (["tiny.yaml", "other.yaml"], "give one spec"),
        (["chess_quick", "--print"], "There is no chess data set"),
    ],
)
def test_what_could_not_run_is_refused_before_it_is_queued(project, monkeypatch, arguments, cause):
    monkeypatch.setenv("PATH", "")
    ran = project.cli("slurm", *arguments)
    assert (ran.status, cause in ran.err) == (2, True)


def test_the_job_starts_our_module_on_each_node_and_hands_the_driver_its_flags(
    project, monkeypatch
):
    """`srun` and the driver are stand-ins, which only record how they were started."""
    flags = ["tiny.yaml", "--set=seeds=2", "--parallel=2"]
    script = project.cli("slurm", *flags, "--print").out
    _, _, dash_m, package, *arguments = shlex.split(script.splitlines()[-1])
    assert (dash_m, package) == ("-m", "dtsweep")

    job = mock.Mock(job_id="7", this_node="a", nodes=("a", "b"))
    job.start_and_end.return_value, job.address_of.return_value = None, "127.0.0.1"
    job.gpus_of_tasks.return_value = 0
    popen = mock.Mock()
    popen.return_value.stdout = ["ready\n", "ready\n"]
    popen.return_value.wait.return_value = 0
    monkeypatch.setattr(batch.Allocation, "current", lambda: job)
    monkeypatch.setattr(batch, "Popen", popen)
    memory = {"SLURM_MEM_PER_CPU": "500", "SLURM_CPUS_ON_NODE": "2"}
    with mock.patch.dict(os.environ, memory), mock.patch("signal.signal"):
        assert project.cli(*arguments).status == 0
    for call in popen.call_args_list:  # Ray would take 30% of the whole node's memory.
        assert call.kwargs["env"]["RAY_DEFAULT_OBJECT_STORE_MAX_MEMORY_BYTES"] == str(300 * 2**20)

    srun, driver = (call.args[0] for call in popen.call_args_list)
    module, *node_arguments = srun[srun.index("-m") + 1 :]
    inspect.signature(importlib.import_module(module).serve).bind(*node_arguments)
    head = f"127.0.0.1:{node_arguments[2]}"
    assert driver[1:] == ["-m", "dtsweep", "run", *arguments[1:], "--address", head]
    assert set(flags) < set(driver)


@pytest.mark.parametrize(
    ("resources", "options", "added"),
    [
        ("{}", ["--gpus-per-node=4"], ["--cpus-per-gpu=1"]),
        ("{gpu: 0.25, cpu: 2}", ["--gres", "gpu:a100:2"], ["--cpus-per-gpu=8"]),
        ("{gpu: 2, cpu: 6}", ["-G4"], ["--cpus-per-gpu=3"]),
        ("{workers: 4}", ["-N2"], ["--cpus-per-task=4"]),
        ("{}", ["--gpus=4", "-c16"], []),
        ("{}", ["--gpus=4", "--exclusive"], []),
    ],
)
def test_a_job_asks_for_the_cpus_that_its_trials_need(project, resources, options, added):
    ran = project.cli("slurm", project.tiny(f"resources: {resources}"), "--print", "--", *options)
    assert shlex.split(ran.out.splitlines()[-4]) == ["#SBATCH", *added, *options]
