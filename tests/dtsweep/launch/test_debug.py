"""`run --debug`, in a real process with a real pdb."""

import subprocess
import sys

import torch

from dtcore.checkpoint import Checkpoint
from tests.dtsweep.own_net import write_net

WITHOUT_RAY = "import sys; sys.modules['ray'] = None; from dtsweep.cli.app import main; main()"


def debug(spec, typed=""):
    command = [sys.executable, "-c", WITHOUT_RAY, "run", spec, "--debug"]
    return subprocess.run(command, input=typed, capture_output=True, text=True, timeout=240)


def test_it_stops_at_a_breakpoint_in_a_real_batch_and_quits_cleanly(project):
    write_net(project, "breakpoint()")
    ran = debug(project.tiny("base: {model: 'mine:Mine'}"), "p state.shape\nq\n")
    assert (ran.returncode, "torch.Size([20, 4, 4])" in ran.stdout) == (130, True), ran.stderr
    assert project.json("status", "spec")["trials"][0]["state"] == "new"


def test_it_stores_the_same_bits_though_a_module_changes_our_net(project):
    project.run("tiny.yaml", "--results=usual")
    patch = "from dtcore.networks.deep_thinking import DeepThinking as D\n"
    patch += "read = D.read\nD.read = lambda *given: 2 * read(*given)"
    write_net(project, "print('aloud')", patch)
    ran = debug(project.tiny("arms: {Mine: {model: 'mine:Mine'}, Ours: {}}"))
    assert (ran.returncode, "aloud" in ran.stdout) == (0, True), ran.stderr
    (usual,) = (project.root / "usual/runs").glob("*/checkpoint.pt")
    debugged = Checkpoint.load(project.store.run(usual.parent.name).checkpoint)
    torch.testing.assert_close(debugged.last, Checkpoint.load(usual).last, rtol=0, atol=0)
