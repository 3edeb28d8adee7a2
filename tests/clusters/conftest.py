import os
import secrets
import sys
from pathlib import Path

import pytest

import dtcore
import dtsweep
from tests.clusters import lab
from tests.dtsweep.launch.processes import Family

RAY = str(Path(sys.executable).with_name("ray"))
OURS = [Path(package.__file__).parent for package in (dtcore, dtsweep)]


@pytest.fixture(autouse=True)
def in_the_lab():
    if "DTSWEEP_LAB" not in os.environ:
        pytest.skip(lab.obstacle() or "needs several hosts: run `make test-clusters`")


class Hosts:
    """Starts commands in the project's folder, and Ray as its manual says to."""

    def __init__(self, root):
        self.root, self.families = root, []
        self.env = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}

    def start(self, *command, env=None):
        self.families.append(Family(command, self.root, self.env | (env or {})))
        return self.families[-1]

    def dtsweep(self, *arguments):
        return self.start(sys.executable, "-m", "dtsweep", *arguments)

    def ray(self, *arguments, env=None):
        return self.start(RAY, *arguments, env=env)

    def head(self, *options, env=None):
        where = f"--node-ip-address={lab.HOSTS['front']}"
        return self._up(self.ray("start", "--head", "--block", where, *options, env=self._env(env)))

    def node(self, host, env=None):
        """Start a node that sees neither the project's folder nor dtsweep's code."""
        start = [RAY, "start", "--block", "--num-cpus=1", f"--address={lab.HOSTS['front']}:6379"]
        start += [f"--node-ip-address={lab.HOSTS[host]}"]
        hidden = [*OURS, self.root.parent]
        command = lab.on(host, "env", "--chdir=/", *start, hiding=hidden)
        return self._up(self.start(*command, env=self._env(env)))

    def _env(self, more):
        return {"PYTHONUNBUFFERED": "1", "RAY_worker_niceness": "0"} | (more or {})

    def _up(self, node):
        node.wait_until(lambda: "block forever" in node.output, "the node was up")
        return node


@pytest.fixture
def hosts(project):
    hosts = Hosts(project.root)
    yield hosts
    for family in reversed(hosts.families):
        family.kill()
    for host in lab.NODES:
        lab.plug(host, "up")
