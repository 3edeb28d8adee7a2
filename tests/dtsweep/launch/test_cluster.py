"""`--address`, on two real nodes on loopback. Each pretends to have 4 CPUs and a GPU."""

import secrets
import shutil
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest

import dtcore
import dtsweep
from dtsweep.launch.addresses import free_port
from dtsweep.store.locks import try_lock
from dtsweep.store.status import trials_of
from tests.dtsweep.launch.processes import Family, with_private_disk
from tests.manual import write_own_classes
from tests.pretend_gpu import with_pretend_gpu

pytestmark = pytest.mark.xdist_group("cluster")


class TwoNodes:
    def __init__(self, home):
        (home / "token").write_text(secrets.token_hex(32))
        self.home, self.private = home, home / "private"
        self.private.mkdir()
        self.prefix = with_private_disk(self.private, "1m")
        """With this prefix, the second node sees another disk at `private`."""
        self.env = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN_PATH": str(home / "token")}
        self.address = f"127.0.0.1:{free_port()}"
        self.head = self.second = None

    def ensure_both(self):
        if self.head is None:
            port = self.address.split(":")[1]
            options = [f"--port={port}", f"--temp-dir={self.home}", "--include-dashboard=false"]
            self.head = self._start([], "--head", *options)
        if self.second is None:
            self.second = self._start(self.prefix or [], f"--address={self.address}")

    def _start(self, prefix, *options):
        command = [
            *(*prefix, sys.executable, "-u", str(Path(__file__).with_name("node.py")), "start"),
            *(*options, "--block", "--node-ip-address=127.0.0.1", "--num-cpus=4", "--num-gpus=1"),
            *("--object-store-memory=100000000", "--min-worker-port=0", "--max-worker-port=0"),
        ]
        env = (
            self.env
            | with_pretend_gpu()
            | {
                "HOME": str(self.home),
                "CUDA_VISIBLE_DEVICES": "99",  # So that no real GPU is used.
                "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
                "RAY_USAGE_STATS_ENABLED": "0",
                "RAY_USAGE_STATS_REPORT_URL": "disabled",
                "RAY_worker_niceness": "0",
            }
        )
        node = Family(command, self.home, env)
        node.wait_until(lambda: "block forever" in node.output, "the node was up")
        return node


@pytest.fixture(scope="module")
def nodes():
    with tempfile.TemporaryDirectory(prefix="dts-", dir="/tmp") as home:  # Sockets need it short.
        two = TwoNodes(Path(home))
        yield two
        for node in filter(None, (two.second, two.head)):
            node.kill()


@pytest.fixture
def on_cluster(nodes, start):
    nodes.ensure_both()

    def run(*arguments, env=None):
        return start(*arguments, "--address", nodes.address, env=nodes.env | (env or {}))

    return run


def watch(project, spec):
    """Return a function that reads the current state of the spec's trials."""
    return partial(trials_of, project.plan(spec).sweep.cells, project.store)


def test_a_worker_whose_device_failed_is_replaced(project, on_cluster):
    (project.root / "fragile.py").write_text("""
import sys
import torch
from dtcore.networks.deep_thinking import DeepThinking

class Fragile(DeepThinking):
    broken = False

    def __init__(self, settings):
        super().__init__(settings)
        Fragile.broken |= settings.seed == 1 and "dtsweep.launch.worker" in sys.modules
        if Fragile.broken:
            raise torch.AcceleratorError("CUDA error: device-side assert triggered")
""")
    spec = project.tiny("base: {model: fragile:Fragile}\nseeds: 3")
    command = on_cluster(spec, "--parallel", "1")
    assert command.finish() == 1
    assert project.table("runs").state.tolist() == ["complete", "failed", "complete"]
    assert "seed 1: failed. AcceleratorError: CUDA error" in command.output


def test_gpus_are_shared_by_fractions_and_the_drivers_code_is_what_runs(project, on_cluster):
    for package in (dtcore, dtsweep):
        shutil.copytree(Path(package.__file__).parent, project.root / "edited" / package.__name__)
    (project.root / "edited/dtsweep/__init__.py").write_text('__version__ = "edited"')
    spec = project.tiny("""
base: {epochs: 1M}
arms:
  gpu: {grid: {alpha: [0, .1, .2, .3, .4, .5]}, resources: {gpu: 0.4}}
  cpu: {resources: {gpu: 0}}
""")
    trials = watch(project, spec)
    command = on_cluster(spec, env={"PYTHONPATH": str(project.root / "edited")})
    command.wait_until(lambda: sum(t.epochs_done > 1 for t in trials()) >= 5, "5 ran")
    assert Counter(t["state"] for t in project.json("status", "spec")["trials"]) == {
        "running": 5,
        "new": 2,
    }
    command.leader.terminate()
    assert command.finish() == 143

    *on_gpus, on_cpu = (trial.record.segments[0] for trial in trials() if trial.record)
    assert sorted(Counter((s.node, s.gpus_assigned) for s in on_gpus).values()) == [2, 2]
    assert all(len(segment.gpus_assigned) == 1 for segment in on_gpus)
    assert (on_cpu.gpus_assigned, on_cpu.warnings) == ((), ())
    assert [(s.device, s.versions["dtsweep"]) for s in (*on_gpus, on_cpu)] == [
        *[("cuda", "edited")] * 4,
        ("cpu", "edited"),
    ]


def test_a_users_classes_reach_a_node_that_lacks_their_files(project, nodes, on_cluster):
    """The second node cannot see them, and the first finds them edited."""
    write_own_classes(nodes.private)
    spec = nodes.private / "own.yaml"
    spec.write_text(f"""
extends: {project.root}/tiny.yaml
base: {{problem: flood:Flood, model: gated:Gated, epochs: 30}}
grid: {{walls: [0.2, 0.4]}}
""")
    command = on_cluster(str(spec))  # A trial takes a GPU, so each node gets one.
    command.wait_until(lambda: "Joining" in command.output, "it had planned")
    (nodes.private / "gated.py").write_text("raise ValueError")
    assert command.finish() == 0
    assert project.table("runs", "own").node.nunique() == 2
    assert project.table("summary", "own").walls.tolist() == [0.2, 0.4]


def test_max_hours_stops_cleanly_and_says_how_to_go_on(project, on_cluster):
    spec = project.tiny("base: {epochs: 1M}")
    command = on_cluster(spec, "--max-hours", "0.002")
    assert command.finish() == 0
    assert "Stopped by --max-hours" in command.output
    assert "To go on, run:\n  dtsweep run spec.yaml --max-hours" in command.output
    assert "1 trial had not finished" in project.report()
    assert not project.json("status", "spec")["finished"]


def test_two_drivers_train_each_shared_run_once(project, on_cluster):
    common = "base: {epochs: 20}\nresources: {cpu: 2, gpu: 0}\n"
    one = project.tiny(common + "seeds: [0, 1]", "one")
    other = project.tiny(common + "seeds: [2, 1]", "other")
    shared = [project.store.run(trial.run_id) for trial in watch(project, one)()[1:]]
    with ExitStack() as gate:  # Until both are under way, neither can start a shared run.
        assert all(gate.enter_context(try_lock(run.lock)) for run in shared)
        commands = [on_cluster(one), on_cluster(other)]
        for command in commands:
            command.wait_until(lambda c=command: "1 of 2" in c.output, "its own run was done")
    assert [command.finish() for command in commands] == [0, 0]

    for run in shared:
        assert run.log.read_text().count("loss") == 20
        assert len(run.record().segments) == 1
    for name in ("one", "other"):
        assert project.table("summary", name).seeds.tolist() == [2]
        assert "2 trials: 2 complete" in project.report(name)


def test_a_lost_nodes_trial_resumes_on_the_other(project, nodes, on_cluster):
    spec = project.tiny("base: {epochs: 100, train_examples: 100}\nseeds: 2")  # A GPU each.
    trials, command = watch(project, spec), on_cluster(spec)
    command.wait_until(lambda: all(t.epochs_done > 2 for t in trials()), "both ran")
    nodes.second.kill()
    nodes.second = None
    before = {trial.run_id: trial.epochs_done for trial in trials()}
    assert command.finish() == 0

    stayed, moved = sorted(trials(), key=lambda trial: len(trial.record.segments))
    lost, resumed = moved.record.segments
    assert lost.node != resumed.node == stayed.node
    assert resumed.first_epoch >= before[moved.run_id]
    assert project.store.run(moved.run_id).log.read_text().count("loss") == 100
    assert all(node in project.report() for node in (lost.node, resumed.node))
    assert project.table("summary").seeds.tolist() == [2]
