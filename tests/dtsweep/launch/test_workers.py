"""`workers` and `micro_batch` in a sweep."""

import re

import psutil
import pytest

from tests.weights import assert_same_bits, checkpoint_of

NETS = """
import torch
from torch.nn import functional
from dtcore.methods import Loss, Progressive
from dtcore.networks import DeepThinking

class Noisy(DeepThinking):
    updates = 0

    def start(self, inputs):
        self.updates += self.training
        return super().start(inputs)

    def step(self, state, context, done):
        noise = 0.1 * torch.randn_like(state) / (1 + self.updates)
        return super().step(functional.dropout(state, 0.2, self.training) + noise, context, done)

class Centred(DeepThinking):
    def read(self, state):
        return super().read(state - state.mean(dim=0))

class Again(Progressive):
    previous = None

    def loss(self, network, batch):
        total = super().loss(network, batch).total
        if self.previous is not None:
            total = total + super().loss(network, self.previous).total
        self.previous = batch
        return Loss(total)

class Failing(DeepThinking):
    def read(self, state):
        print("Reading")
        if torch.distributed.is_initialized() and torch.distributed.get_rank() == 1:
            raise KeyError("second")
        return super().read(state)
"""


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("resources: {gpu: 1.5}", "or a whole number of one node's GPUs"),
        ("resources: {gpu: 4, workers: 2}", "resources.workers is 2, but gpu is 4"),
        ("resources: {gpu: 0.5, workers: 2}", "resources.workers is 2, but gpu is 0.5"),
        ("resources: {compile: maybe}", "Use true, false or auto"),
        ("resources: {compile: true, fast: false}", "resources.compile is true, but"),
        ("resources: {workers: 21}", "A batch of 20 has too few examples"),
        ("arms: {L: {model: dt_l, resources: {gpu: 2}}}", "2: arms.L.resources.gpu splits each"),
        ("base: {model: dt_l}\nresources: {micro_batch: 5}", "The net has batch norm"),
        ("base: {ghost_batch_size: 10}\nresources: {workers: 3}", "fewer ghost batches of 10"),
        ("base: {ghost_batch_size: 10}\nresources: {micro_batch: 5}", "cannot be split any"),
        ("base: {model: nets:Centred}\nresources: {micro_batch: 5}", "examples affect each other"),
        ("base: {method: nets:Again}\nresources: {workers: 2}", "keeps some of them"),
    ],
)
def test_plan_refuses_what_cannot_be_executed(project, text, words):
    (project.root / "nets.py").write_text(NETS)
    ran = project.cli("plan", project.tiny(text))
    assert (ran.status, words in " ".join(ran.err.split())) == (2, True), ran.err


def test_dropout_noise_and_a_counter_do_not_stop_a_net_from_being_split(project):
    (project.root / "nets.py").write_text(NETS)
    ran = project.run(project.tiny("base: {model: nets:Noisy}\nresources: {micro_batch: 7}"))
    assert ran.status == 0, ran.err
    (run,) = project.table("runs").itertuples()
    assert (run.actual_workers, run.actual_micro_batch) == (1, 7)
    assert (run.actual_compile, run.actual_repeatable) == (False, True)
    assert checkpoint_of(project, run.run_id).optimizer["kept"][".updates"] == 3 * 2


def test_none_of_it_is_in_a_runs_id(project):
    assert project.run(project.tiny()).status == 0
    spec = project.tiny("resources: {workers: 2, micro_batch: 3, compile: true, repeatable: false}")
    assert (project.run(spec).status, project.epochs_trained) == (0, 0)


def children():
    return [p for p in psutil.Process().children() if "process_group" in " ".join(p.cmdline())]


def test_a_run_survives_the_loss_of_either_process_with_the_same_bits(project):
    spec, victims = project.tiny("base: {epochs: 8}\nresources: {workers: 2}"), []

    def kill_one(job, event):
        if event.kind == "epoch" and event.epochs_done in (1, 5):
            victims.append(sorted(children(), key=lambda child: child.pid)[len(victims)])
            victims[-1].kill()

    assert project.run(spec, "--results", "undisturbed").status == 0
    project.halt = kill_one
    assert (project.run(spec).status, project.epochs_trained, children()) == (0, 8, [])
    (run,) = project.store.runs()
    assert run.log.read_text().count("was lost") == 2
    (run_id,) = project.table("runs").run_id
    assert_same_bits(checkpoint_of(project, run_id), checkpoint_of(project, run_id, "undisturbed"))


def test_one_workers_error_ends_them_all_and_names_its_line(project):
    (project.root / "nets.py").write_text(NETS)
    spec = project.tiny("base: {model: nets:Failing}\nresources: {workers: 2}")
    assert (project.run(spec).status, children()) == (1, [])
    error = project.table("runs").error[0]
    assert ("nets.py:" in error, "KeyError" in error) == (True, True), error


def test_under_ray_a_killed_trial_leaves_no_worker_and_goes_on(project, start):
    spec = project.tiny("base: {epochs: 1M}\nresources: {workers: 2}")
    command = start(spec, env={"RAY_OVERRIDE_RESOURCES": '{"CPU": 2}'})

    def workers():
        command.observe()
        return [p for p in command.alive() if "process_group" in " ".join(p.cmdline())]

    def epochs_done():
        return max(
            (run.record().epochs_done for run in project.store.runs() if run.record()), default=0
        )

    command.wait_until(epochs_done, "an epoch")
    first = workers()
    first[0].parent().kill()
    before = epochs_done()
    command.wait_until(lambda: len({*workers()} - {*first}) == 2, "new workers")
    command.wait_until(lambda: epochs_done() > before + 50, "more epochs")
    assert (len(first), {*workers()} & {*first}) == (2, set())
    command.leader.terminate()
    assert command.finish() != 0


def test_a_trial_without_a_gpu_sees_none(project, start):
    code = "import os\nfrom dtcore.networks import DeepThinking\nclass Net(DeepThinking):\n"
    code += (
        "    def read(self, state):\n        print('Sees', [os.environ['CUDA_VISIBLE_DEVICES']])\n"
    )
    (project.root / "seeing.py").write_text(f"{code}        return super().read(state)\n")
    spec = project.tiny("base: {model: seeing:Net}\nresources: {gpu: 0}")
    assert start(spec, env={"CUDA_VISIBLE_DEVICES": "99"}).finish() == 0
    (run,) = project.store.runs()
    assert set(re.findall(r"Sees .*", run.log.read_text())) == {"Sees ['']"}
