"""Importing a million boards, and the memory of a test by its number of restarts."""

import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from dtcore.problems.sudoku import GIVEN, turned
from dtsweep.terminal import print_table

BOARDS, AT_ONCE = 1_000_000, 20_000


def write_boards(file: Path) -> None:
    """Different puzzles with 30 givens, in the form of Kaggle's file."""
    line, draws = np.arange(9, dtype=np.uint8), np.random.default_rng(0)
    solved = (3 * line[:, None] + line[:, None] // 3 + line).ravel() % 9
    with file.open("wb") as out:
        out.write(b"quizzes,solutions\n")
        for _ in range(BOARDS // AT_ONCE):
            given = draws.permuted(np.tile(np.arange(81) < 30, (AT_ONCE, 1)), axis=1)
            cells = turned((solved + GIVEN * given).astype(np.uint8), draws.bit_generator)
            digits = cells % GIVEN + 1
            text = np.hstack(
                [digits * (cells >= GIVEN), digits[:, :1], digits, digits[:, :1]]
            ) + ord("0")
            text[:, [81, -1]] = ord(","), ord("\n")
            out.write(text.tobytes())


def peak_of_a_test(restarts: int) -> float:
    """In MB, of the whole process."""
    from dtcore.data import generate  # The import is measured from a process without torch.
    from dtcore.evaluate import Restarts, evaluate
    from dtcore.problems import settings_for
    from dtcore.run import build_network

    settings, wanted = settings_for("prefix_sums", width=16), Restarts(restarts, choose="vote")
    evaluate(
        build_network(settings), settings, generate("prefix_sums", 64, 100), 20, restarts=wanted
    )
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def main() -> None:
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
