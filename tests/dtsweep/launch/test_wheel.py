"""The wheel in an environment of its own, with this one's libraries but not its checkout."""

import os
import subprocess
import sys
import sysconfig
import venv

import pytest

import dtsweep
from dtsweep.spec.bundled import bundled_specs
from tests.dtsweep.launch.processes import Family
from tests.manual import ROOT

pytestmark = pytest.mark.xdist_group("wheel")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Install the wheel in a new environment, and return its folder."""
    folder, pip = tmp_path_factory.mktemp("wheel"), [sys.executable, "-m", "pip", "--quiet"]
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "wheel", *offline, "--wheel-dir", folder, ROOT], check=True)
    venv.create(folder, symlinks=True)
    install = [*pip, "--python", folder / "bin/python", "install", *offline, *folder.glob("*.whl")]
    subprocess.run(install, check=True)
    (site,) = folder.glob("lib/*/site-packages")
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))  # Not its own .pth files.
    return folder


def output(command, **env):
    return subprocess.run(command, env=os.environ | env, capture_output=True, text=True).stdout


def test_the_wheel_has_every_file_of_the_packages(installed):
    (site,) = installed.glob("lib/*/site-packages")
    for package in (ROOT / "dtcore", ROOT / "sweeps/dtsweep"):
        files = {file for file in package.rglob("*.*") if file.suffix != ".pyc"}
        assert [f for f in files if not (site / f.relative_to(package.parent)).exists()] == []
    assert {file.stem for file in site.glob("dtsweep/search_spaces/*/*")} == set(bundled_specs())
    assert "MIT" in next(site.glob("dtsweep-*/licenses/LICENSE")).read_text()


def test_the_installed_command_runs_the_demo(installed, project):
    where = "import dtcore, dtsweep; print(dtcore.__file__, dtsweep.__file__)"
    assert output([installed / "bin/python", "-c", where]).count(str(installed)) == 2
    small = ["width=8", "max_iters=2", "train_examples=50", "epochs=1", "seeds=1", "evaluate=4"]
    command = [installed / "bin/dtsweep", "run", "demo", *(f"--set={change}" for change in small)]
    run = Family(command, project.root, {"RAY_OVERRIDE_RESOURCES": '{"CPU": 1}'})
    try:
        assert run.finish() == 0, run.output
    finally:
        run.kill()
    assert "4 trials: 4 complete" in project.report("demo")


def test_it_has_a_version_and_completes_in_a_shell(installed):
    command = [installed / "bin/dtsweep"]
    assert output([*command, "--version"]) == f"dtsweep {dtsweep.__version__}\n"
    for line, words in {"dtsweep st": ["status"], "dtsweep run de": ["demo"]}.items():
        typed = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        assert output(command, _DTSWEEP_COMPLETE="complete_bash", **typed).split() == words
