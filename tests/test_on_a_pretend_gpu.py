"""The GPU's tests and whole sweeps, on the pretend GPU. Each runs in separate processes."""

import json
import os
import subprocess
import sys
from collections import Counter

import pytest

from dtsweep.store.status import trials_of
from tests.dtsweep.launch.conftest import start
from tests.gpu.everything import ARMS, spec_of
from tests.manual import ROOT
from tests.pretend_gpu import with_pretend_gpu

__all__ = ["start"]


def ray_with(cpus, gpus):
    visible = ",".join(map(str, range(90, 90 + gpus)))  # So that no real GPU is used.
    counts = json.dumps({"CPU": cpus, "GPU": gpus})
    return {"RAY_OVERRIDE_RESOURCES": counts, "CUDA_VISIBLE_DEVICES": visible}


@pytest.mark.parametrize("file", sorted(ROOT.glob("tests/gpu/test_*.py")), ids=lambda f: f.stem)
def test_the_gpus_tests_pass(file):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-rs", file]
    env = os.environ | with_pretend_gpu()
    ran = subprocess.run(command, cwd=ROOT, env=env, capture_output=True)
    assert (ran.returncode, b"needs a GPU" in ran.stdout) == (0, False), ran.stdout.decode()


def test_a_real_sweep_of_everything(project, start):
    project.import_easy_and_hard_sudoku()
    command = start(project.write(spec_of(ARMS, epochs=1)), env=with_pretend_gpu() | ray_with(1, 1))
    assert command.finish() == 0, command.output
    runs = project.table("runs")
    assert {*zip(runs.state, runs.device, strict=True)} == {("complete", "cuda")}
    assert set(runs.actual_precision) == {"tf32", "bfloat16"}
    assert len(project.table("summary")) == 4 * len(ARMS)
    assert project.table("probes").kind.nunique() == 4


def test_trials_with_a_quarter_of_a_gpu_are_spread_over_all_the_gpus(project, start):
    spec = project.tiny("base: {epochs: 1M}\nseeds: 9\nresources: {gpu: 0.25}")
    cells = project.plan(spec).sweep.cells
    command = start(spec, env=with_pretend_gpu() | ray_with(4, 3))

    def segments():
        return [trial.segment for trial in trials_of(cells, project.store) if trial.record]

    command.wait_until(lambda: len(segments()) == 4, "four trained")
    assert sorted(Counter(segment.gpus_assigned for segment in segments()).values()) == [1, 1, 2]


def test_ray_gives_a_run_several_gpus_of_one_node(project, start):
    command = start(project.tiny("resources: {gpu: 2}"), env=with_pretend_gpu(2) | ray_with(2, 3))
    assert command.finish() == 0, command.output
    ((segment,),) = (run.record().segments for run in project.store.runs())
    assert (segment.workers, len(segment.gpus_assigned), segment.micro_batch) == (2, 2, 10)


@pytest.mark.parametrize("full", ["90", "91"])
def test_a_gpu_that_another_program_has_filled_is_avoided(project, start, full):
    env = with_pretend_gpu() | ray_with(2, 2) | {"PRETEND_FULL_GPU": full}
    command = start(project.tiny("seeds: 4"), env=env)
    assert command.finish() == 0, command.output
    assert " ".join(command.output.split()).count(f"Another program has filled GPU {full}") == 1
    used = [run.record().segments[-1].gpus_assigned for run in project.store.runs()]
    assert (len(used), (full,) in used) == (4, False)


@pytest.fixture
def old_driver(project):
    """A machine whose GPU torch cannot use."""
    (program := project.root / "nvidia-smi").write_text("#!/bin/sh\necho 'Tesla T4, 470.82'")
    program.chmod(0o755)
    return ray_with(1, 1) | {"PATH": f"{project.root}{os.pathsep}{os.environ['PATH']}"}


def test_a_sweep_that_cannot_use_its_gpus_stops_before_it_trains(project, start, old_driver):
    command = start("tiny.yaml", env=old_driver)
    assert command.finish() == 2
    said = " ".join(command.output.split())
    for words in ("is built for", "Tesla T4 has the driver 470.82", "--set resources.gpu=0"):
        assert words in said
    assert not list(project.store.runs())


def test_the_doctor_fails_there(old_driver):
    command = [sys.executable, "-m", "dtsweep", "doctor", "--json"]
    ran = subprocess.run(command, env=os.environ | old_driver, capture_output=True)
    checks = json.loads(ran.stdout)["nodes"][0]["checks"]
    (failed,) = (check for check in checks if not check["ok"])
    assert (ran.returncode, "the driver 470.82" in failed["note"]) == (1, True)
