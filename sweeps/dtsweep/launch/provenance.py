"""The versions and the commit of the code that trains a run."""

import functools
import platform
import subprocess
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

import dtsweep


@functools.cache
def library_versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("torch", "numpy", "ray")}
    return {"dtsweep": dtsweep.__version__, "python": platform.python_version(), **libraries}


def version_warnings(node: str, actual: Mapping[str, str], driver: Mapping[str, str]) -> list[str]:
    """Warn if the node's versions are not the driver's. A build tag such as +cpu may differ."""
    differing = [
        f"{name} {actual[name]} (the driver has {driver[name]})"
        for name in ("python", "ray", "torch")
        if name in driver and actual[name].partition("+")[0] != driver[name].partition("+")[0]
    ]
    advice = "Its results may differ in rounding. Install the same versions everywhere."
    return [f"{node} has {' and '.join(differing)}. {advice}"] if differing else []


def checkout_commit() -> str | None:
    """Return the commit of the checkout that dtsweep runs from, marked if its code is edited."""
    root = Path(dtsweep.__file__).parents[2]

    def git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", "-C", str(root), *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    if not (root / ".git").exists() or not (root / "dtcore").is_dir():
        return None
    try:
        edited = git("status", "--porcelain", "--", "dtcore", "sweeps")
        return git("rev-parse", "--short=12", "HEAD") + ("-edited" if edited else "")
    except (OSError, subprocess.CalledProcessError):
        return None
