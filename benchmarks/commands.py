"""Measuring the time and the memory of a whole command."""

import os
import subprocess
import sys
import time
from pathlib import Path
from subprocess import DEVNULL
from typing import NamedTuple


class Usage(NamedTuple):
    seconds: float
    megabytes: float
    """The peak resident memory of its largest process."""

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.megabytes:.0f} MB of memory"


def run_module(*arguments: str, cwd: Path | None = None) -> Usage:
    began = time.perf_counter()
    command = [sys.executable, "-m", *arguments]
    with subprocess.Popen(command, cwd=cwd, stdout=DEVNULL, stderr=DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, command)
    return Usage(time.perf_counter() - began, usage.ru_maxrss / 1024)
