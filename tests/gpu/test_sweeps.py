"""Every kind of run on a GPU, as the jobs of a sweep."""

import os
import shutil
from functools import partial

import pytest
import torch

import tests.project
from dtcore.config.parts import BUILT_IN
from dtsweep.launch import doctor
from dtsweep.launch.machine import Worker
from tests.gpu.everything import ARMS, spec_of
from tests.weights import assert_resumes

POOLING = """
from torch.nn import functional
from dtcore.networks import DeepThinking

class Pooling(DeepThinking):
    def read(self, state):
        return super().read(state + functional.adaptive_avg_pool2d(state, (1, 3)).mean())
"""


@pytest.fixture(autouse=True)
def _given_a_gpu(monkeypatch):
    monkeypatch.setattr(tests.project, "Worker", partial(Worker, gpus=("0",)))


def test_the_arms_have_every_part():
    written = str(ARMS)
    named = (name for role in ("model", "optimizer") for name in BUILT_IN[role])
    assert [name for name in named if f": {name}" not in written] == []


@pytest.mark.parametrize("arm", ARMS)
def test_a_resumed_run_has_the_bits_of_an_uninterrupted_one(project, arm):
    project.import_easy_and_hard_sudoku()
    assert_resumes(project, project.write(spec_of([arm], epochs=3, tests=False)))
    assert project.table("runs").device.tolist() == ["cuda"]


def test_a_users_operation_that_cannot_repeat_is_named(project):
    (project.root / "pooling.py").write_text(POOLING)
    assert project.run(project.tiny("base: {model: pooling:Pooling}")).status == 0
    assert "will not repeat on a GPU, because of" in project.report()


def test_without_fast_paths_it_is_another_run_in_full_float32(project):
    spec = project.tiny()
    assert project.run(spec, "--set=resources.fast=false").status == 0
    assert project.table("runs").actual_precision.tolist() == ["float32"]
    assert (project.run(spec).status, project.epochs_trained) == (0, 3)
    rounds = torch.cuda.get_device_capability()[0] >= 8
    assert project.table("runs").actual_precision.tolist() == ["tf32" if rounds else "float32"]


@pytest.mark.parametrize("arm", ["mazes", "sudoku"])
def test_a_run_on_two_gpus_has_the_losses_of_one(project, arm, monkeypatch):
    if torch.cuda.device_count() < 2 and "PRETEND_GPUS" not in os.environ:
        pytest.skip("needs two GPUs")
    project.import_easy_and_hard_sudoku()
    spec = project.write(spec_of([arm], epochs=2, tests=False))
    assert project.run(spec).status == 0
    alone = project.table("history").loss.tolist()
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    shutil.rmtree(project.root / "results")
    ran = project.cli("run", spec, "--debug", "--set=resources.gpu=2")
    assert ran.status == 0, ran.err
    assert project.table("runs")[["device", "actual_workers"]].values.tolist() == [["cuda", 2]]
    assert project.table("history").loss.tolist() == pytest.approx(alone, rel=0.02)


def test_the_doctor_passes(project, monkeypatch):
    for name, value in {"UNTIMED": 4, "TIMED": 1, "ON_CPU": []}.items():
        monkeypatch.setattr(doctor, name, value)
    report = project.json("doctor")
    on_gpu = [check for check in report["nodes"][0]["checks"] if check["device"] == "cuda:0"]
    assert (report["ok"], len(on_gpu)) == (True, 8)


def test_the_pretend_gpu_refuses_a_tensor_on_the_cpu(project, pretend):
    stray = POOLING.replace("functional.adaptive_avg_pool2d(state, (1, 3)).mean()", "torch.ones(1)")
    (project.root / "pooling.py").write_text(f"import torch{stray}")
    assert project.run(project.tiny("base: {model: pooling:Pooling}")).status == 1
    assert "same device" in project.table("runs").error[0]
