"""`run_sweep` where it starts no Ray. `test_docs.py` runs the manual's script, which does."""

import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from dtcore.config import SETTING_FIELDS
from dtsweep.api import UserError, run_sweep
from dtsweep.spec.classes import COLUMNS_BESIDE_SETTINGS
from tests.project import SEARCH


def test_changes_are_as_the_flags_and_the_scripts_handlers_come_back(project):
    sets = ["--set=grid.alpha=[0, 1]", "--set=clip=null", "--set=description='a: b'"]
    project.run("tiny.yaml", *sets, "--only=baseline")
    before = signal.getsignal(signal.SIGINT)
    changes = {"grid.alpha": np.linspace(0, 1, 2), "clip": None, "description": "a: b"}
    done = run_sweep(project.root / "tiny.yaml", changes, name="again", reports="pages")
    assert (done.name, done.finished, done.failures) == ("again", True, {})
    assert done.table("runs").run_id.tolist() == project.table("runs", "tiny").run_id.tolist()
    assert done.report == project.root / "pages/again.html"
    assert "a: b" in done.report.read_text()
    assert signal.getsignal(signal.SIGINT) is before


def test_a_mistake_raises_before_anything_is_written(project):
    with pytest.raises(UserError, match='Did you mean "lr"'):
        run_sweep("tiny.yaml", {"learning_rate": 1})
    with ThreadPoolExecutor() as pool, pytest.raises(UserError, match="main thread"):
        pool.submit(run_sweep, "tiny.yaml").result()
    assert not (project.root / "results").exists()


def test_no_column_beside_the_settings_is_free_for_a_users_setting(project):
    project.run(project.tiny(SEARCH), "--set=search.samples=1")
    columns = {name for table in ("runs", "summary", "samples") for name in project.table(table)}
    assert columns - {*SETTING_FIELDS, "seeds"} == set(COLUMNS_BESIDE_SETTINGS)
