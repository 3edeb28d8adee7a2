"""A node's resources and versions."""

import pytest

from dtsweep.launch.nodes import Node
from dtsweep.launch.provenance import version_warnings


@pytest.mark.parametrize(("kind", "gpus"), [("M1", 0), ("M3-Max", 0), ("M60", 1), ("A100", 1)])
def test_a_macs_gpu_is_not_counted(kind, gpus):
    resources = {"CPU": 8, "GPU": 1, f"accelerator_type:{kind}": 1}
    assert Node.from_resources(resources, "id", "name").gpus == gpus


def test_another_version_is_named_but_another_build_is_not():
    driver = {"python": "3.11.2", "ray": "2.61.0", "torch": "2.13.0+cpu"}
    assert version_warnings("n", driver | {"torch": "2.13.0+cu130"}, driver) == []
    (warning,) = version_warnings("n", driver | {"python": "3.11.9"}, driver)
    assert warning.startswith("n has python 3.11.9 (the driver has 3.11.2).")
