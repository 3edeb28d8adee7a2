"""`dtsweep doctor` on this machine."""

import json
import shutil

import pytest

from dtcore.kernels import winograd

pytestmark = pytest.mark.skipif(
    not (shutil.which("cc") and winograd.LANES), reason="needs a C compiler and AVX2"
)


def test_a_sound_machine_passes(project):
    result = project.json("doctor")
    (node,) = result["nodes"]
    assert (result["ok"], list(node)) == (True, ["name", "device", "versions", "checks"])
    fast = [check for check in node["checks"] if check["name"].startswith("Winograd")]
    assert [0 < check["difference"] < 0.01 for check in fast] == [True, True]


def test_a_fast_path_that_is_a_little_off_fails(project, monkeypatch):
    monkeypatch.setitem(winograd._TO_POINTS, 2, winograd._TO_POINTS[2] * 1.02)
    ran = project.cli("doctor", "--json")
    (node,) = json.loads(ran.out)["nodes"]
    failed = [check["name"] for check in node["checks"] if not check["ok"]]
    assert (ran.status, failed[0]) == (1, "Winograd convolution, on mazes")
