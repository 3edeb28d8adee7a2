"""The versions and the commit of the code that trains a run."""

import functools
import platform
import re
import subprocess
from collections.abc import Mapping
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import dtsweep

OLDEST_RAY = (2, 52)
"""Older ones have no token, so any user of a machine could run code through them."""


@functools.cache
def library_versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("torch", "numpy", "ray") if find_spec(name)}
    return {"dtsweep": dtsweep.__version__, "python": platform.python_version(), **libraries}


def version_warnings(node: str, actual: Mapping[str, str], driver: Mapping[str, str]) -> list[str]:
    """Warn if the node's versions are not the driver's. A build tag such as +cpu may differ."""
    differing = [
        f"{name} {actual[name]} (the driver has {driver[name]})"
        for name in ("python", "ray", "torch")
        if name in driver and actual[name].partition("+")[0] != driver[name].partition("+")[0]
    ]
    if not differing:
        return []
    advice = f"Its results may differ in rounding. There, run {install_command(driver, actual)}."
    return [f"{node} has {' and '.join(differing)}. {advice}"]


def install_command(wanted: Mapping[str, str], present: Mapping[str, str]) -> str:
    """Return the command that gives a machine the wanted versions of Python, Ray and torch."""
    packages = " ".join(
        f"'{package}=={wanted[name].partition('+')[0]}'"
        for name, package in (("ray", "ray[tune]"), ("torch", "torch"))
        if name in wanted
    )
    if wanted["python"] == present["python"]:
        return f"`pip install {packages}`"
    return (
        f"`uv venv --python {wanted['python']} && uv pip install {packages} DTSWEEP`, "
        "where DTSWEEP is dtsweep's folder or wheel"
    )


def mismatch_advice(refusal: str) -> str:
    """Reword Ray's refusal of a driver that has other versions. For any other, return ""."""
    if not (found := re.search(r"started with: Ray: (\S+) Python: (\S+)", refusal)):
        return ""
    cluster, here = {"ray": found[1], "python": found[2]}, library_versions()
    cause = (
        f"It has Ray {cluster['ray']} and Python {cluster['python']}, "
        f"and this machine has Ray {here['ray']} and Python {here['python']}."
    )
    if tuple(map(int, re.findall(r"\d+", cluster["ray"])[:2])) < OLDEST_RAY:
        return f"{cause} dtsweep needs Ray {OLDEST_RAY[0]}.{OLDEST_RAY[1]} or later on the cluster."
    return f"{cause} Here, run {install_command(cluster, here)}."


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
