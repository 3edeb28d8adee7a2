"""Measures the import of a million boards, and a test's memory by its number of restarts.

Given the name of an imported data set, it scores the two simplest rules on the record's test.
"""

import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.everything.made_up import sudoku_cells
from dtcore.data import Selection, generate
from dtcore.problems.sudoku import GIVEN
from dtsweep.store.catalog import Catalog
from dtsweep.text.terminal import print_table

BOARDS, AT_ONCE = 1_000_000, 20_000


def write_boards(file: Path) -> None:
    """Write distinct puzzles with 30 givens, in the format of Kaggle's file."""
    draws = np.random.default_rng(0)
    with file.open("wb") as out:
        out.write(b"quizzes,solutions\n")
        for _ in range(BOARDS // AT_ONCE):
            cells = sudoku_cells(AT_ONCE, 51, draws)
            digits = cells % GIVEN + 1
            text = np.hstack(
                [digits * (cells >= GIVEN), digits[:, :1], digits, digits[:, :1]]
            ) + ord("0")
            text[:, [81, -1]] = ord(","), ord("\n")
            out.write(text.tobytes())


def peak_of_a_test(restarts: int) -> float:
    """Return the peak memory of the whole process, in MB."""
    # Import these here: torch in the parent process would inflate the memory of `data import`.
    from dtcore.build import build_network
    from dtcore.evaluate import Restarts, evaluate
    from dtcore.problems import settings_for

    settings, examples = settings_for("prefix_sums", width=16), generate("prefix_sums", 64, 100)
    options = Restarts(restarts, choose="vote")
    evaluate(build_network(settings), settings, examples, 20, restarts=options)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def solved_by_singles(name: str) -> float:
    """Fill in a cell's only candidate, and a digit's only place in a unit, until none is left."""
    test = Selection(problem="sudoku", source=name, least=47, data=64, stream="test", count=1000)
    inputs = Catalog(Path("data")).examples(test).encode()[0]
    known = inputs.reshape(-1, 3, 3, 3, 3, 1) == np.arange(9)
    units = [(3, 4), (1, 2), (2, 4), (5,)]
    for _ in range(64):
        candidates = sum(known.sum(axes, keepdims=True) for axes in units) == 0
        alone = [np.sum(candidates, axes, keepdims=True) == 1 for axes in units]
        known |= candidates & (sum(alone) > 0)
    return float(known.any(axis=5).all(axis=(1, 2, 3, 4)).mean())


def main() -> None:
    if sys.argv[1:]:
        print(f"Singles solve {solved_by_singles(sys.argv[1]):.1%}.")
        return
    with tempfile.TemporaryDirectory() as folder:
        write_boards(Path(folder, "sudoku.csv"))
        command = [sys.executable, "-m", "dtsweep", "data", "import", "sudoku.csv", "--name=many"]
        began = time.perf_counter()
        _, status, used = os.wait4(subprocess.Popen(command, cwd=folder).pid, 0)
        assert status == 0
        print(f"{time.perf_counter() - began:.1f} s, {used.ru_maxrss / 1000:.0f} MB")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        rows = [[n, f"{pool.apply(peak_of_a_test, [n]):.0f} MB"] for n in (2, 32, 256)]
    print_table([">Restarts", ">Peak"], rows)


if __name__ == "__main__":
    main()
