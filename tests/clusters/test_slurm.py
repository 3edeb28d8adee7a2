"""`dtsweep slurm`, on a real Slurm with two nodes."""

import re
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from dtsweep.store.locks import try_lock
from dtsweep.store.status import trials_of
from tests.dtsweep.launch.processes import wait_for
from tests.pretend_gpu import with_pretend_gpu
from tests.project import SEARCH


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


class Job:
    def __init__(self, project, spec, *arguments):
        self.project, self.cells = project, project.plan(spec).sweep.cells
        ran = project.cli("slurm", spec, *arguments)
        assert ran.status == 0, ran.err
        assert not project.json("status", Path(spec).stem)["finished"]
        self.id = re.search(r"job (\d+)", ran.out)[1]
        self.file = Path(re.search(r"Log: +(.*)", ran.out)[1])

    @property
    def log(self):
        return self.file.read_text() if self.file.exists() else ""

    @property
    def trials(self):
        return trials_of(self.cells, self.project.store)

    def field(self, name):
        return re.search(rf"\b{name}=(\S+)", slurm("scontrol", "show", "job", self.id))[1]

    def wait_until(self, condition, what):
        def check():
            queued = slurm("squeue", "-h", "-j", self.id)
            result = condition()
            assert result or queued, f"it ended before {what}:\n{self.log}"
            return result

        wait_for(check, what)

    def end(self):
        """Wait for the job to end, and return its state and how often it was requeued."""
        wait_for(lambda: not slurm("squeue", "-h", "-j", self.id), "the job to end")
        print(self.log)
        lines = [" ".join(p.info["cmdline"] or ()) for p in psutil.process_iter(["cmdline"])]
        assert [line for line in lines if re.search(r"ray::|/ray/|-m dtsweep", line)] == []
        assert "Traceback" not in self.log
        return self.field("JobState"), int(self.field("Restarts"))


@pytest.fixture(autouse=True)
def _cancel_what_is_left(in_the_lab):
    before = set(Path("/tmp").glob("dts-*"))
    yield
    slurm("scancel", "--me")
    wait_for(lambda: not slurm("squeue", "-h"), "an empty queue")
    assert set(Path("/tmp").glob("dts-*")) <= before


def test_it_stops_before_the_limit_and_goes_on_though_a_trial_failed(project):
    spec = project.tiny("base: {epochs: 30}\nseeds: 5")
    (cell,) = project.plan(spec).sweep.cells
    broken, held = (project.store.run(cell.runs[seed]) for seed in (0, 4))
    broken.checkpoint.mkdir(parents=True)
    with try_lock(held.lock):  # So that the first job cannot finish, on any machine.
        job = Job(project, spec, "--", "--nodes=2", "--time=2")
        job.wait_until(lambda: job.field("Restarts") == "1", "it was queued again")
    assert "Stopped by --max-hours" in job.log
    assert "TIME LIMIT" not in job.log
    state, restarts = job.end()
    assert (state, restarts >= 1) == ("FAILED", True)
    assert [trial.state for trial in job.trials] == ["failed", *["complete"] * 4]
    assert "4 complete, 1 failed" in project.report()


def test_a_search_keeps_one_budget_over_its_requeues_and_ends_with_a_winner(project):
    spec = project.tiny(SEARCH.replace("samples: 8", "budget: {hours: 0.035}"))
    job = Job(project, spec, "--max-hours", "0.016", "--", "--nodes=2")
    state, restarts = job.end()
    assert (state, restarts >= 1) == ("COMPLETED", True)
    (spent,) = project.store.sweep("spec").time_spent.values()
    assert spent.seconds > 0.016 * 3600
    assert set(project.table("runs").query("stage == 'best'").state) == {"complete"}


def test_a_job_that_makes_no_progress_is_the_last(project):
    (cell,) = project.plan("tiny.yaml").sweep.cells
    with try_lock(project.store.run(cell.runs[0]).lock):
        job = Job(project, "tiny.yaml", "--max-hours", "0.002")
        assert job.end() == ("FAILED", 0)
    assert "made no progress, so it is the last" in job.log
    assert Job(project, "tiny.yaml").end() == ("COMPLETED", 0)
    assert "1 complete" in project.report("tiny")


def test_it_goes_on_after_preemption_but_not_after_scancel(project):
    job = Job(project, project.tiny("base: {epochs: 1M}\nseeds: 2"), "--", "-N", "2")
    job.wait_until(lambda: all(trial.epochs_done for trial in job.trials), "both trained")
    assert sorted(trial.node.partition("/")[0] for trial in job.trials) == ["ash", "elm"]
    slurm("sbatch", "--partition=urgent", "--cpus-per-task=2", "--output=/dev/null", "--wrap=true")
    job.wait_until(lambda: all(len(t.record.segments) == 2 for t in job.trials), "both went on")
    assert all(trial.segment.first_epoch > 0 for trial in job.trials)
    slurm("scancel", job.id)
    assert job.end() == ("CANCELLED", 1)


def test_a_driver_that_outlives_the_nodes_leaves_no_folder(project):
    """Slurm signals both at once, so either may be last. Tune writes in Ray's folder as it ends."""
    before = set(Path("/tmp").glob("dts-*"))
    job = Job(project, project.tiny("base: {epochs: 1M}"), "--", "-N", "2")
    job.wait_until(lambda: job.trials[0].epochs_done, "it trained")
    made = set(Path("/tmp").glob("dts-*")) - before
    assert made
    slurm("scancel", "--signal=TERM", f"{job.id}.0")
    job.wait_until(lambda: job.field("Restarts") == "1", "it was queued again")
    assert [folder for folder in made if folder.exists()] == []


def test_what_sbatch_refuses_is_passed_on(project):
    ran = project.cli("slurm", "tiny.yaml", "--", "--partition=none")
    assert ran.status == 2
    assert "invalid partition specified: none" in ran.err


@pytest.mark.parametrize(
    ("options", "tasks"),
    [
        ("-N1 --ntasks=2 --gpus-per-task=1", 2),
        ("-N2 --ntasks=3 --gpus-per-task=1", 3),
        ("-N2 --gpus-per-node=2", 4),
    ],
)
def test_every_gpu_of_the_job_is_used(project, monkeypatch, options, tasks):
    for name, value in with_pretend_gpu().items():
        monkeypatch.setenv(name, value)
    spec = project.tiny(f"base: {{epochs: 1M}}\nseeds: {tasks}")
    job = Job(project, spec, "--", *options.split())
    job.wait_until(lambda: all(trial.epochs_done for trial in job.trials), "all trained")
    places = {(t.node, t.segment.device, *t.segment.gpus_assigned) for t in job.trials}
    assert [device for _, device, _ in places] == ["cuda"] * tasks
    slurm("scancel", job.id)
    job.end()
    assert "failed" not in {trial.state for trial in job.trials}


def test_it_can_be_submitted_from_inside_an_interactive_job(project):
    submit = [sys.executable, "-m", "dtsweep", "slurm", "tiny.yaml", "--", "-N2"]
    bound = ["env", "SLURM_CPU_BIND=quiet,mask_cpu:0x10000", "SLURM_MEM_PER_CPU=1T"]
    number = re.search(r"job (\d+)", slurm("srun", "--gpus=1", *bound, *submit))[1]
    wait_for(lambda: not slurm("squeue", "-h"), "the job to end")
    log = (project.root / f"results/sweeps/tiny/slurm-{number}.log").read_text()
    assert "tiny: 1 complete" in log, log


@pytest.mark.parametrize("may_submit", [True, False])
def test_where_requeueing_is_forbidden_a_new_job_goes_on_or_it_says_how(project, may_submit):
    spec = project.tiny("base: {epochs: 1M}")
    job = Job(project, spec, "--", "--no-requeue")
    job.wait_until(lambda: job.trials[0].epochs_done, "it trained")
    slurm("scontrol", "update", "partition=usual", f"state={'up' if may_submit else 'drain'}")
    try:
        slurm("scancel", "--batch", "--signal=TERM", job.id)  # As at the time limit.
        job.wait_until(lambda: re.search("in its place|To go on, run the", job.log), "it said")
    finally:
        slurm("scontrol", "update", "partition=usual", "state=up")
    if may_submit:
        wait_for(lambda: len(job.trials[0].record.segments) == 2, "the next job to go on")
    else:
        assert job.end() == ("FAILED", 0)
