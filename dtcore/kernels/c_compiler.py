"""Compiling our C for this CPU. Each process does so for itself, in under a second."""

import ctypes
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

import torch

LANES = {"AVX2": 8, "AVX512": 16}.get(torch.backends.cpu.get_cpu_capability(), 0)
"""The numbers in one of the CPU's vectors, or 0 where our C does not suit it."""
ADVICE = "Install a C compiler with OpenMP, or name one in $CC."
_FLAGS = (
    "-O2",
    "-march=native",
    "-ffp-contract=fast",
    "-fopenmp",
    "-shared",
    "-fPIC",
    "-fno-math-errno",
)


def library(source: str | Path, **definitions: object) -> ctypes.CDLL | str:
    """That file of this folder as a library, or the reason why it could not be built."""
    compiler = shlex.split(os.environ.get("CC") or "cc")
    flags = [*_FLAGS, *(f"-D{name}={value}" for name, value in definitions.items())]
    try:
        with tempfile.TemporaryDirectory() as folder:
            built = Path(folder, "library.so")
            command = [*compiler, *flags, str(Path(__file__).parent / source), "-o", str(built)]
            subprocess.run(command, check=True, capture_output=True)
            return ctypes.CDLL(str(built))
    except OSError as error:
        return str(error)
    except subprocess.CalledProcessError as error:
        return f"{compiler[0]} exited with {error.returncode}"
