"""The oldest Ray that dtsweep takes. `make test-clusters` installs it beside the newest."""

import re
import sys
from pathlib import Path

import pytest

from dtsweep.launch.provenance import OLDEST_RAY
from tests.clusters import lab
from tests.clusters.test_hosts import NO_DASHBOARD, assert_as_on_one_machine
from tests.manual import ROOT
from tests.pretend_gpu import with_pretend_gpu

FOLDER, VERSION = Path(sys.prefix, "oldest-ray"), "{}.{}.0".format(*OLDEST_RAY)


@pytest.fixture
def hosts(hosts):
    assert (FOLDER / f"ray-{VERSION}.dist-info").is_dir(), "run `make test-clusters`"
    hosts.env["PYTHONPATH"] = str(FOLDER)
    return hosts


def versions_used(project):
    return {s.versions["ray"] for run in project.store.runs() for s in run.record().segments}


def test_the_package_asks_for_no_newer_one():
    assert "ray[tune]>={}.{},".format(*OLDEST_RAY) in (ROOT / "pyproject.toml").read_text()


def test_a_sweep_stays_on_loopback_needs_a_token_and_finds_its_gpu(project, hosts):
    hosts.env = with_pretend_gpu() | {"CUDA_VISIBLE_DEVICES": "99"}
    hosts.env["PYTHONPATH"] += f":{FOLDER}"
    hosts.env |= {"RAY_OVERRIDE_RESOURCES": '{"CPU": 2, "GPU": 1}', "HOME": str(project.root)}
    command = hosts.dtsweep("run", project.tiny("seeds: 3"))
    assert command.finish() == 0
    assert not [line for line in command.command_lines if "dashboard/dashboard.py" in line]
    assert (project.root / ".ray/auth_token").exists()
    assert (versions_used(project), set(project.table("runs").device)) == ({VERSION}, {"cuda"})


def test_two_hosts_share_a_sweep_and_a_newer_driver_is_told_what_to_install(project, hosts):
    hosts.head("--num-cpus=0", NO_DASHBOARD)
    for host in lab.NODES:
        hosts.node(host)
    spec = project.tiny("base: {epochs: 100}\nseeds: 4")
    assert hosts.dtsweep("run", spec, "--address", "auto").ended() == 0
    assert {node.partition("/")[0] for node in project.table("runs").node} == set(lab.NODES)
    assert versions_used(project) == {VERSION}
    assert_as_on_one_machine(project, spec, "history", "curves")

    del hosts.env["PYTHONPATH"]
    doctor = hosts.dtsweep("doctor", "--address", "auto")
    assert doctor.ended() == 2
    assert f"`pip install 'ray[tune]=={VERSION}'`" in re.sub(r"\s+", " ", doctor.output)
