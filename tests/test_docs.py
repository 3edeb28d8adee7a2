"""The manual, checked against the code."""

import re
import subprocess
import sys

import pytest

from dtcore.config.parts import all_part_settings
from dtcore.config.settings import COMMON
from dtcore.problems import PROBLEMS, settings_for
from dtsweep.text.words import show
from tests.manual import PAGES, ROOT, blocks, write_own_classes

SHRUNK = [f"--set={each}" for each in ("epochs=1", "train_examples=20", "evaluate={examples: 2}")]


@pytest.mark.parametrize(
    "text", [pytest.param(text, id=page.name) for page in PAGES for text in blocks(page, "yaml")]
)
def test_every_yaml_example_plans(project, text):
    write_own_classes(project.root)
    if text.startswith("# Needs the arrays"):
        project.import_arrays()
    if text.startswith("# Needs Sudoku"):
        project.import_easy_and_hard_sudoku()
    if text.startswith("# Fine-tunes demo"):
        project.run("demo", "--only=DT-Recall-Prog", *SHRUNK)
    ran = project.cli("plan", project.write(text))
    assert (ran.status, ran.err) == (0, "")


def test_the_python_examples_run_as_one_script(project):
    """The first starts a real Ray."""
    (project.root / "script.py").write_text("".join(blocks(ROOT / "docs/python.md", "python")))
    ended = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    assert [0 <= float(accuracy) <= 1 for accuracy in ended.stdout.split()] == [True] * 4
    assert project.table("runs", "tiny")[["seed", "lr"]].values.tolist() == [[0, 3e-3], [1, 3e-3]]


def test_the_settings_page_has_every_setting_with_its_defaults_and_meaning():
    table, others = (ROOT / "docs/settings.md").read_text().split("## Other defaults")
    rows = re.findall(r"^\| `(\w+)` \| (.*?) \| (.*) \|$", table, re.MULTILINE)
    declared = COMMON | all_part_settings()
    assert sorted(name for name, *_ in rows) == sorted(declared.keys() - {"problem", "seed"})
    assert all(declared[name].about.meaning in meaning for name, _, meaning in rows)
    entries = [entry.split(": ") for entry in others.split("\n## ")[0].split("\n- ")[1:]]
    for problem in PROBLEMS.keys() - {"arrays"}:
        stated = {name: default for name, default, _ in rows}
        for values in (values for problems, values in entries if f"`{problem}`" in problems):
            stated |= re.findall(r"`(\w+)=(.*?)`", values.replace(",", ", "))
        assert stated == {name: show(getattr(settings_for(problem), name)) for name in stated}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_within_the_project_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in linked.read_text().lower().replace("?", "")
