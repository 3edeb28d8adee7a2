import errno
import fcntl
import functools
import gc
import os
from contextlib import suppress
from pathlib import Path

import pytest
import torch
import typer.main

from dtcore.plugins import folders
from dtcore.plugins.classes import reload_plugins
from dtsweep.plan.estimate import memory
from tests.project import Project

READING_PDFS = ("test_figures", "test_paper", "test_browser", "test_exploring", "test_seen")

torch.set_num_threads(1)  # As in a trial, so that the two agree bit for bit.
typer.main.get_command = functools.cache(typer.main.get_command)  # Tests run thousands of commands.
with suppress(ModuleNotFoundError):  # The GPU's tests do without it.
    from hypothesis import settings

    settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
    settings.load_profile("seeded")


def pytest_collection_finish():
    """All that the imports made is here to stay, so the collector need not go over it."""
    gc.freeze()
    gc.set_threshold(50_000)  # At the usual 700, collecting takes a fifteenth of the tests' time.


@pytest.fixture
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the reference material in ../shared")
    return folder


@pytest.fixture
def project(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in ("RESULTS", "REPORTS", "DATA"):
        monkeypatch.delenv(f"DTSWEEP_{name}", raising=False)
    monkeypatch.setattr(folders, "history", [()])  # Reading a spec adds its folder.
    monkeypatch.setattr(memory, "machine_bytes", lambda: 64 * 10**9)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)  # No test cuts the power.
    reload_plugins()
    return Project(tmp_path, capsys)


@pytest.fixture(autouse=True)
def pdfs_where_they_are_read(request, monkeypatch):
    """Embedding its font takes longer than drawing a figure. `test_figures` saves every kind."""
    if request.path.stem not in READING_PDFS:
        monkeypatch.setattr("dtsweep.report.figures.style.as_pdf", lambda figure: b"")


@pytest.fixture(autouse=True)
def locks_as_on_nfs(monkeypatch):
    """NFSv4 gives a shared lock only to a reader of the file, and an exclusive one to a writer."""
    flock = fcntl.flock

    def strict_flock(file, operation):
        mode = fcntl.fcntl(file, fcntl.F_GETFL) & os.O_ACCMODE
        if operation & {os.O_WRONLY: fcntl.LOCK_SH, os.O_RDONLY: fcntl.LOCK_EX}.get(mode, 0):
            raise OSError(errno.EBADF, os.strerror(errno.EBADF))
        flock(file, operation)

    monkeypatch.setattr(fcntl, "flock", strict_flock)
