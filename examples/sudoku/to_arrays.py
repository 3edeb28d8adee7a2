"""Turn files of `puzzle,solution` lines into the arrays that `dtsweep data import` reads.

python to_arrays.py EASY.csv HARD.csv FOLDER
"""

import gzip
import re
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Boards = NDArray[np.uint8]


def read(file: str) -> Boards:
    """`[boards, 2, 9, 9]`: each puzzle, with 0 for a blank, and its solution."""
    opener = gzip.open if file.endswith(".gz") else open
    digits = []
    with opener(file, "rt", encoding="utf-8-sig", errors="replace") as lines:
        for number, line in enumerate(lines, start=1):
            if len(boards := re.findall(r"[0-9.]+", line)) == 2 and {*map(len, boards)} == {81}:
                digits.append("".join(boards).replace(".", "0"))
            elif boards:  # A line without a digit is a header, or empty.
                sys.exit(
                    f"{file}:{number}: this is not a puzzle and its solution, of 81 digits each."
                )
    if not digits:
        sys.exit(f"{file} has no puzzles. Give it lines of `puzzle,solution`.")
    return (np.frombuffer("".join(digits).encode(), np.uint8) - ord("0")).reshape(-1, 2, 9, 9)


def blanks(boards: Boards) -> NDArray[np.int64]:
    counts: NDArray[np.int64] = (boards[:, 0] == 0).sum(axis=(1, 2))
    return counts


def save(file: Path, boards: Boards) -> None:
    """A channel for each digit. Only the blanks are scored."""
    puzzles, solutions = boards[:, 0], boards[:, 1]
    inputs = puzzles[:, None] == np.arange(1, 10)[:, None, None]
    np.savez_compressed(file, inputs=inputs, targets=solutions - 1, scored=puzzles == 0)


def main(easy_file: str, hard_file: str, folder_name: str) -> None:
    easy, hard, folder = read(easy_file), read(hard_file), Path(folder_name)
    folder.mkdir(exist_ok=True)
    usual, cut = round(blanks(easy).mean()), len(easy) * 9 // 10
    if usual in blanks(hard):
        sys.exit(f"{hard_file} has puzzles of {usual} blanks, which is the easy ones' mean.")
    save(folder / f"train-{usual}.npz", easy[:cut])
    save(folder / f"test-{usual}.npz", easy[cut:])
    for count in np.unique(blanks(hard)):
        save(folder / f"test-{count}.npz", hard[blanks(hard) == count])


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
