"""A node's resources and versions."""

import os
import socket
import subprocess
import sys

import pytest

from dtsweep.launch.addresses import find_cluster
from dtsweep.launch.nodes import Demand, Node
from dtsweep.launch.provenance import mismatch_advice, version_warnings
from dtsweep.text.errors import UserError


@pytest.mark.parametrize(("kind", "gpus"), [("M1", 0), ("M3-Max", 0), ("M60", 1), ("A100", 1)])
def test_a_macs_gpu_is_not_counted(kind, gpus):
    resources = {"CPU": 8, "GPU": 1, f"accelerator_type:{kind}": 1}
    assert Node.from_resources(resources, "id", "name").gpus == gpus


def test_another_version_is_named_but_another_build_is_not():
    driver = {"python": "3.11.2", "ray": "2.61.0", "torch": "2.13.0+cpu"}
    assert version_warnings("n", driver | {"torch": "2.13.0+cu130"}, driver) == []
    (warning,) = version_warnings("n", driver | {"python": "3.11.9"}, driver)
    assert warning.startswith("n has python 3.11.9 (the driver has 3.11.2).")
    assert (
        "`uv venv --python 3.11.2 && uv pip install 'ray[tune]==2.61.0' 'torch==2.13.0'" in warning
    )


def test_nor_is_that_of_a_mac_whose_chip_ray_does_not_know(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    nodes = (Node.from_resources({"GPU": 1}, "id", name) for name in (socket.gethostname(), "far"))
    assert [node.gpus for node in nodes] == [0, 1]


def test_a_run_on_several_gpus_needs_them_on_one_node():
    assert [Node("id", "name", 64, gpus).slots(Demand(3, 3)) for gpus in (2, 3, 8)] == [0, 1, 2]


def test_a_cluster_with_no_token_is_too_old():
    refusal = "Version mismatch: The cluster was started with: Ray: 2.40.0 Python: 3.11.7 This"
    assert mismatch_advice(refusal).endswith("needs Ray 2.52 or later on the cluster.")


def test_ray_client_is_pointed_to_jobs():
    with pytest.raises(UserError, match="ray job submit"):
        find_cluster("ray://head:10001")


def test_ray_starts_on_a_node_where_slurm_names_amd_gpus():
    code = (
        "from dtsweep.launch.ray_internals import set_environment; set_environment(loopback=True)"
    )
    code += "; from ray._private.accelerators import AMDGPUAcceleratorManager as AMD"
    code += "; print(AMD.get_current_process_visible_accelerator_ids())"
    env = os.environ | {"ROCR_VISIBLE_DEVICES": "4,6"}
    assert subprocess.check_output([sys.executable, "-c", code], env=env) == b"['0', '1']\n"
