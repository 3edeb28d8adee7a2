"""Compiling the C kernels for this CPU. Each process does so for itself, in under a second."""

import ctypes
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

import torch

LANES = {"AVX2": 8, "AVX512": 16}.get(torch.backends.cpu.get_cpu_capability(), 0)
"""How many floats one of the CPU's vectors holds, or 0 if the C kernels cannot run on it."""
_ADVICE = "Install a C compiler with OpenMP, or name one in $CC."
_FLAGS = "-O2 -march=native -ffp-contract=fast -fopenmp -shared -fPIC -fno-math-errno"


def library(source: str | Path, **definitions: object) -> ctypes.CDLL | str:
    """Compile and load a file of this folder, or return why that failed and what to do."""
    compiler = shlex.split(os.environ.get("CC") or "cc")
    flags = [*_FLAGS.split(), *(f"-D{name}={value}" for name, value in definitions.items())]
    try:
        with tempfile.TemporaryDirectory() as folder:
            built = Path(folder, "library.so")
            command = [*compiler, *flags, str(Path(__file__).parent / source), "-o", str(built)]
            subprocess.run(command, check=True, capture_output=True, text=True, errors="replace")
            try:
                return ctypes.CDLL(str(built))
            except OSError as error:
                cause = str(error).rpartition("library.so: ")[2]
                way_out = "Set TMPDIR to a folder whose programs may run, not one that is `noexec`."
                return f"it cannot be loaded from {Path(folder).parent} ({cause}). {way_out}"
    except OSError as error:
        return f"{error}. {_ADVICE}"
    except subprocess.CalledProcessError as error:
        said = (line for line in error.stderr.splitlines() if "error" in line or "cannot" in line)
        return (
            f"{compiler[0]} exited with {error.returncode} ({next(said, 'no message')}). {_ADVICE}"
        )
