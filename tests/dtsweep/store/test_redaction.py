"""Secrets and private files stay out of reports, packs and logs."""

import html
import re
import subprocess
import zipfile

import pytest
import wandb

from dtsweep.api import UserError, load_network
from dtsweep.store.redaction import with_shell_variables
from tests.project import SEARCH

KEY = "sk-0f3a/9c+77d1"
LOGGED = """\
from pathlib import Path
from dtcore.networks import DeepThinking

class Logged(DeepThinking):
    def __init__(self, settings, key: str = "", mode: str = "plain"):
        super().__init__(settings)
        self.key, self.fails = key, settings.seed == 7
        self.texts = [(Path(__file__).parent / name).read_text() for name in (".env", "data/gains")]

    def start(self, inputs):
        if self.fails:
            raise ValueError(f"The server refused token{self.key}.")
        return super().start(inputs)
"""
BASE = "base: {model: 'logged:Logged'}\n"


@pytest.fixture
def logged(project):
    (project.root / "logged.py").write_text(LOGGED)
    (project.root / ".env").write_text("PASSWORD=opensesame")
    (project.root / "data").mkdir()
    (project.root / "data/gains").write_text("1 2 3")
    return project


def all_bytes(path):
    """Return every byte in a folder or a file, with zip files unpacked."""
    if path.is_dir():
        return b"".join(all_bytes(file) for file in path.rglob("*") if file.is_file())
    if not zipfile.is_zipfile(path):
        return path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist()))


def test_a_pack_has_the_code_and_only_the_files_that_are_named(logged):
    logged.run(logged.tiny(BASE))
    ran = logged.cli("pack", "spec", "spec.zip")
    assert all(f"Left out: the file {name}" in ran.out for name in (".env", "data/gains"))
    assert b"class Logged" in (packed := all_bytes(logged.root / "spec.zip"))
    assert b"opensesame" not in packed
    assert b"1 2 3" not in packed

    ran = logged.cli("pack", "spec", "spec.zip", "--include", "./data/gains")
    assert (".env" in ran.out, "gains" in ran.out) == (True, False)
    packed = all_bytes(logged.root / "spec.zip")
    assert (b"1 2 3" in packed, b"opensesame" in packed) == (True, False)
    assert 'Did you mean ".env"' in logged.cli("pack", "spec", "spec.zip", "--include=env").err


@pytest.mark.parametrize(
    ("text", "given"),
    [
        ("seeds: [0, 7]\nkeep_epochs: 1", "key"),
        ("arms: {Ours: {model: dt}, Theirs: {}}", "key"),
        ("arms: {A: {}, B: {lr: 0.1}}", "arms.B.key"),
        (SEARCH.replace("samples: 8", "samples: 2").replace("base: {epochs: 4}", ""), "key"),
    ],
    ids=["an error", "one arm's class", "one arm", "a search"],
)
def test_a_key_is_in_no_report_and_no_pack(logged, text, given):
    logged.run(logged.tiny(BASE + text), "--set", f"{given}={KEY}")
    assert logged.run(logged.write("runs_from: spec\nevaluate: 5", "later")).status == 0
    for sweep in ("spec", "later"):
        assert "the value of key" in logged.cli("pack", sweep, f"{sweep}.zip").out
        assert KEY.encode() not in all_bytes(logged.root / f"{sweep}.zip")
    assert ("refused tokenWITHHELD" in logged.report()) == ("7" in text)
    logged.cli("remove", "spec")
    assert logged.cli("report", "later").status == 0
    assert KEY.encode() not in all_bytes(logged.root / "reports")

    assert logged.cli("merge", "spec.zip", "--results=there").status == 0
    assert logged.cli("report", "spec", "--results=there").status == 0
    again = logged.run("spec.yaml", "--set", f"{given}={KEY}", "--results=there")
    assert (again.status, logged.epochs_trained) == (int("7" in text), 0)


def test_a_net_is_not_built_without_its_setting_which_may_be_included(logged):
    logged.run(logged.tiny(BASE), "--set", "mode=gated")
    (run_id,) = logged.table("runs").run_id
    for name, options in (("without", ()), ("with", ("--include=mode",))):
        logged.cli("pack", "spec", f"{name}.zip", *options)
        logged.cli("merge", f"{name}.zip", "--results", name)
    with pytest.raises(UserError, match="--include mode"):
        load_network(run_id, results="without")
    later = logged.write("runs_from: spec", "later")
    assert "without their setting mode" in logged.cli("plan", later, "--results=without").err
    load_network(run_id, results="with")


def test_a_problem_is_never_built_with_a_withheld_value(project):
    problem = "from dtcore.problems.prefix_sums import PrefixSums\n\nclass Bits(PrefixSums):\n"
    problem += "    def __init__(self, kind: str = 'ab'):\n        assert len(kind) == 2\n"
    (project.root / "bits.py").write_text(problem)
    search = "search: {space: {lr: {choice: 0.1}}, samples: 1, objective: {data: 4}}"
    spec = project.tiny(f"base: {{problem: 'bits:Bits'}}\n{search}")
    assert project.run(spec, "--set=kind=cd").status == 0
    assert "Watching a net think" in project.report()
    project.cli("pack", "spec", "spec.zip")
    project.cli("merge", "spec.zip", "--results=there")
    assert project.cli("report", "spec", "--results=there").status == 0
    assert "kind was withheld" in project.cli("plan", "there/sweeps/spec/best.yaml").err
    assert project.run(spec, "--set=kind=cd", "--results=there").status == 0


def test_values_that_name_cells_stay(logged):
    logged.run(logged.tiny(BASE), "--set", "grid={mode: [gated, bare]}")
    assert "WITHHELD" not in logged.report()
    assert "mode=gated" in logged.report()


def test_a_printed_command_asks_the_shell_for_what_is_withheld(logged):
    logged.run(logged.tiny(BASE), "--set", f"key={KEY}")
    (command,) = re.findall(r"<pre>(dtsweep run .*)</pre>", html.unescape(logged.report()))
    assert command == 'dtsweep run spec.yaml --set key="${KEY:?}"'
    nested = with_shell_variables("printf '%s\\n' --set 'base={key: WITHHELD, lr: 1}'")

    def shell(**variables):
        return subprocess.run(
            ["/bin/sh", "-c", nested], env=variables, capture_output=True, text=True
        )

    assert shell(KEY="a b").stdout == "--set\nbase={key: a b, lr: 1}\n"
    assert shell().returncode


def test_a_key_is_in_no_log(logged, monkeypatch):
    for name, value in {"MODE": "offline", "ERROR_REPORTING": "false"}.items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    monkeypatch.setenv("HOME", str(logged.root))
    try:
        logged.run(logged.tiny(f"{BASE}log: [wandb, tensorboard]"), "--set", f"key={KEY}")
    finally:
        wandb.teardown()
    folder = logged.store.sweep_folder("spec")
    for log in (*folder.glob("wandb/offline-*"), folder / "tensorboard"):
        assert (KEY.encode() in all_bytes(log), b"WITHHELD" in all_bytes(log)) == (False, True)
