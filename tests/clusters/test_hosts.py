"""Ray over separate hosts, which share no folder."""

import json
import random
import sys
from pathlib import Path

import pytest
import yaml

from dtcore.checkpoint import Checkpoint
from dtsweep.store.status import trials_of
from tests.clusters import lab
from tests.dtsweep.launch.processes import wait_for
from tests.manual import write_own_classes
from tests.pretend_gpu import with_pretend_gpu
from tests.project import SEARCH

NO_DASHBOARD = "--include-dashboard=false"
QUICK_TO_NOTICE = {"RAY_health_check_period_ms": "1000", "RAY_health_check_timeout_ms": "2000"}


def assert_as_on_one_machine(project, spec, *tables):
    sweep = Path(spec).stem
    assert project.run(spec, "--results", "alone").status == 0
    for table in tables:
        ours, alone = project.table(table, sweep), project.table(table, sweep, "--results", "alone")
        columns = ours.columns.drop("seconds", errors="ignore")
        assert len(ours) > 0
        assert ours[columns].equals(alone[columns])
    for run in project.store.runs():
        there = project.root / "alone/runs" / run.path.name / run.checkpoint.name
        pairs = zip(
            *(Checkpoint.load(f).last.values() for f in (run.checkpoint, there)), strict=True
        )
        assert all(one.equal(other) for one, other in pairs)


def test_a_sweep_and_a_search_have_one_machines_bits_though_a_host_is_cut_off(project, hosts):
    hosts.head("--num-cpus=0", NO_DASHBOARD, env=QUICK_TO_NOTICE)
    for host in lab.NODES:
        hosts.node(host)

    write_own_classes(project.root)
    base = "{problem: flood:Flood, model: gated:Gated, epochs: 150, train_examples: 200}"
    spec = project.tiny(f"base: {base}\nseeds: 3", "grid")
    cells = project.plan(spec).sweep.cells

    def nodes_of_runs():
        records = [trial.record for trial in trials_of(cells, project.store) if trial.record]
        return [
            [segment.node.partition("/")[0] for segment in record.segments] for record in records
        ]

    command = hosts.dtsweep("run", spec, "--address", "localhost:6379")
    command.wait_until(lambda: ["elm"] in nodes_of_runs(), "elm trained")
    lab.plug("elm", "down")
    command.wait_until(lambda: ["elm", "ash"] in nodes_of_runs(), "its run moved")
    lab.plug("elm", "up")
    assert command.ended() == 0
    assert sorted(nodes_of_runs()) == [["ash"], ["ash"], ["elm", "ash"]]
    assert all(run.log.read_text().count("loss") == 150 for run in project.store.runs())
    assert_as_on_one_machine(project, spec, "history", "curves")

    search = project.tiny(SEARCH + "  concurrency: 1\n  confirm: {top: 1, seeds: 2}", "search")
    assert hosts.dtsweep("run", search, "--address", "front:6379").ended() == 0
    assert "pruned" in project.table("samples", "search").state.tolist()
    assert_as_on_one_machine(project, search, "samples", "summary")


def test_data_goes_to_a_node_once_and_a_node_with_another_torch_is_named(project, hosts):
    (other := Path.home() / "other/torch-1.2.3.dist-info").mkdir(parents=True)
    (other / "METADATA").write_text("Name: torch\nVersion: 1.2.3")
    hosts.head("--num-cpus=0", NO_DASHBOARD)
    hosts.node("ash", env={"PYTHONPATH": str(other.parent)})

    size = 20_000_000
    (project.root / "book.txt").write_text(random.Random(0).randbytes(size // 2).hex())
    assert project.cli("data", "import", "book.txt", "--problem=text", "--name", "book").status == 0
    spec = project.write("""
base: {problem: text, data_source: book, train_data: 8, train_examples: 10, batch_size: 4,
       width: 4, epochs: 1, warmup_epochs: 0}
seeds: 5
evaluate: [{examples: 4}]
""")
    before = lab.bytes_sent_to("ash")
    command = hosts.dtsweep("run", spec, "--address", "auto")
    assert command.ended() == 0
    assert size < lab.bytes_sent_to("ash") - before < 1.5 * size
    assert (
        0 < command.output.index("has torch 1.2.3 (the driver has") < command.output.index("Runs:")
    )

    doctor = hosts.dtsweep("doctor", "--address", "auto", "--json")
    assert doctor.ended() == 1
    result = json.loads(doctor.output)
    failed = {
        node["name"].partition("/")[0]: [c["name"] for c in node["checks"] if not c["ok"]]
        for node in result["nodes"]
    }
    assert (result["ok"], failed) == (False, {"front": [], "ash": ["the driver's versions"]})


def test_ray_job_submit(project, hosts):
    hosts.head("--num-cpus=1", "--dashboard-host=front")
    folders = [f"--{name}={project.root / name}" for name in ("results", "reports", "data")]
    run = [
        Path(sys.executable).with_name("dtsweep"),
        "run",
        "tiny.yaml",
        "--address=auto",
        *folders,
    ]
    (project.root / "specs").mkdir()
    (project.root / "tiny.yaml").rename(project.root / "specs/tiny.yaml")
    where = ["--address=http://front:8265", "--working-dir=specs"]
    job = hosts.ray("job", "submit", *where, "--", *run)
    assert job.ended() == 0
    assert "tiny: 1 complete" in job.output
    assert "1 trial: 1 complete" in project.report("tiny")


@pytest.mark.parametrize("options", [[], ["--no-monitor"]])
def test_kuberays_instance_id_is_not_taken_for_an_autoscaler(project, hosts, options):
    hosts.head("--num-cpus=1", NO_DASHBOARD, *options, env={"RAY_CLOUD_INSTANCE_ID": "pod"})
    command = hosts.dtsweep("run", project.tiny("resources: {gpu: 1}"), "--address", "auto")
    assert (command.ended(), "no node has" in command.output) == (2, True)


@pytest.mark.parametrize("version", [1, 2])
def test_an_autoscaler_in_another_container_is_seen_by_its_reports(hosts, version):
    """The head's own monitor stands in for it, and the check is kept from seeing its process."""
    hosts.head("--num-cpus=1", NO_DASHBOARD, env={"RAY_enable_autoscaler_v2": str(version - 1)})
    code = """if True:
        import psutil, time
        from dtsweep.launch import cluster, ray_internals
        with cluster.connected("auto"):
            psutil.process_iter = lambda names: []
            while not ray_internals.has_autoscaler():
                time.sleep(1)
    """
    assert hosts.start(sys.executable, "-c", code).ended() == 0


@pytest.mark.parametrize("version", [1, 2])
def test_an_autoscaler_adds_as_many_gpus_as_parallel_asks_for(project, hosts, version):
    def kind(most, **resources):
        return {"resources": resources, "node_config": {}, "min_workers": 0, "max_workers": most}

    # By its own name, fake_multinode, it needs a file that Ray's wheel lacks.
    cloud = "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider"
    provider = {"type": "external", "module": cloud, "gcs_address": f"{lab.HOSTS['front']}:6379"}
    provider |= dict.fromkeys(
        ("use_node_id_as_ip", "disable_node_updaters", "disable_launch_config_check"), True
    )
    config = {
        "cluster_name": "growing",
        "max_workers": 5,
        "idle_timeout_minutes": 0.05,
        "provider": provider,
        "head_node_type": "ray.head.default",
        "available_node_types": {"ray.head.default": kind(0, CPU=0), "gpu": kind(5, CPU=1, GPU=1)},
    }
    config |= {"file_mounts": {}, "cluster_synced_files": [], "auth": {}, "upscaling_speed": 1}
    commands = ("setup", "head_setup", "worker_setup", "head_start_ray", "worker_start_ray")
    config |= {f"{stage}_commands": [] for stage in commands}
    (project.root / "scaling.yaml").write_text(yaml.safe_dump(config))
    env = {"RAY_FAKE_CLUSTER": "1", "AUTOSCALER_UPDATE_INTERVAL_S": "1"}
    env |= with_pretend_gpu() | {"CUDA_VISIBLE_DEVICES": "99"}  # So that no real GPU is used.
    if version == 2:
        head_id = "f" * 51 + "00000"
        env |= {"RAY_enable_autoscaler_v2": "1", "RAY_CLOUD_INSTANCE_ID": head_id}
    head = hosts.head("--num-cpus=0", NO_DASHBOARD, "--autoscaling-config=scaling.yaml", env=env)

    def added():
        return sum(process.name() == "raylet" for process in head.alive()) - 1

    spec = project.tiny("base: {epochs: 1M}\nseeds: 4\nresources: {gpu: 1}")
    cells = project.plan(spec).sweep.cells
    command = hosts.dtsweep("run", spec, "--address", "localhost:6379", "--parallel", "2")

    def training():
        return sum(trial.epochs_done > 0 for trial in trials_of(cells, project.store))

    command.wait_until(lambda: training() == 2, "two trials trained")
    assert added() == 2
    command.leader.terminate()
    assert (command.ended(), training()) == (143, 2)
    wait_for(lambda: added() == 0, "the cluster to shrink")
