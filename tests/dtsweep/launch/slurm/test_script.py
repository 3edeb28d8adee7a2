"""`dtsweep slurm` without a Slurm. `tests/clusters` runs it on one."""

import shlex

import pytest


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
