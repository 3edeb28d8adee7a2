"""The manual, checked against the code."""

import re
from dataclasses import fields
from pathlib import Path

import pytest

from dtcore.config import Settings
from dtcore.problems import PROBLEMS, settings_for
from dtsweep.words import show

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(language):
    pattern = re.compile(f"```{language}\n(.*?)```", re.DOTALL)
    return [
        pytest.param(e, id=page.name) for page in PAGES for e in pattern.findall(page.read_text())
    ]


@pytest.mark.parametrize("text", examples("yaml"))
def test_every_yaml_example_plans(project, text):
    ran = project.cli("plan", project.write(text))
    assert (ran.status, ran.err) == (0, "")


@pytest.mark.parametrize("text", examples("python"))
def test_every_python_example_runs(project, capsys, text):
    project.run("tiny.yaml")
    exec(text, {})
    assert all(0 <= float(accuracy) <= 1 for accuracy in capsys.readouterr().out.split(" "))


def test_the_settings_page_has_every_setting_with_its_defaults_and_meaning():
    page = (ROOT / "docs/settings.md").read_text()
    main, differing = (
        {line.split("`")[1]: line for line in table.splitlines() if line.startswith("| `")}
        for table in page.split("| Setting |")[1:]
    )
    documented = [field for field in fields(Settings) if field.name not in ("problem", "seed")]
    assert list(main) == [field.name for field in documented]
    for field in documented:
        defaults = [show(getattr(settings_for(name), field.name)) for name in PROBLEMS]
        assert f"| {' | '.join(defaults[:3])} |" in main[field.name]
        assert field.metadata["meaning"] in main[field.name]
        if set(defaults[3:]) != {defaults[0]}:
            assert f"| {' | '.join(defaults[3:])} |" in differing[field.name]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_within_the_project_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target
        assert linked.exists(), target
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in linked.read_text().lower()
