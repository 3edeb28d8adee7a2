"""The folders in which HRM and TRM keep a data set: `train` and `test`, each with two arrays."""

import json
import math
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from dtsweep.text.errors import UserError

ARRAYS = ("all__inputs.npy", "all__labels.npy")
SPLITS = ("train", "test")
MAZE_START, MAZE_GOAL = 3, 4


def folders_in(path: Path) -> list[Path]:
    """Return the folders with such arrays. `path` is their parent, one of them, or an array."""
    folder = path.parent if path.name in ARRAYS else path
    candidates = (folder, *(folder / split for split in SPLITS))
    return [each for each in candidates if any((each / name).exists() for name in ARRAYS)]


def arrays_in(folder: Path) -> list[NDArray[Any]]:
    """Map the inputs and the labels into memory."""
    try:
        inputs, labels = (np.load(folder / name, mmap_mode="r") for name in ARRAYS)
    except FileNotFoundError as error:
        missing = Path(error.filename).name
        raise UserError(f"{folder} lacks {missing}. Nothing was imported.") from None
    except (ValueError, EOFError) as error:
        raise UserError(f"{folder} has a .npy file that is damaged ({error}).") from None
    if inputs.shape != labels.shape or inputs.ndim != 2 or not inputs.size:
        cause = f"{folder} has arrays of {inputs.shape} and {labels.shape}."
        raise UserError(f"{cause} Both must be [examples, positions].")
    return [inputs, labels]


def task_in(folder: Path) -> Literal["sudoku", "grid_mazes", "arrays"]:
    """Tell the task from most of the first examples, so that a damaged one does not decide."""
    inputs, labels = (array[:100] for array in arrays_in(folder))
    length = inputs.shape[1]
    has_ends = ((inputs == MAZE_START).sum(axis=1) == 1) & ((inputs == MAZE_GOAL).sum(axis=1) == 1)
    if math.isqrt(length) ** 2 == length and (has_ends & (labels.max(axis=1) <= 5)).mean() >= 0.5:
        return "grid_mazes"
    nine_of_each = [np.unique_counts(row).counts.tolist() == [9] * 9 for row in labels]
    return "sudoku" if np.mean(nine_of_each) >= 0.5 else "arrays"


def split_of(path: Path) -> str:
    """Tell from the name of a file or folder whether it is for training or for tests."""
    named = [split for split in SPLITS if split in path.resolve().name.lower()]
    if len(named) != 1:
        cause = f"The name of {path} does not say whether it is for training or for tests."
        raise UserError(f"{cause} Put either train or test in it.")
    return named[0]


def write_as_npz(folders: list[Path], into: Path) -> None:
    """Write the files that `import_arrays` reads. Their difficulty is the number of positions."""
    for folder in folders:
        inputs, labels = arrays_in(folder)
        arrays = {"inputs": inputs, "targets": labels}
        if (ignored := _description(folder).get("ignore_label_id")) is not None:
            arrays["scored"] = labels != ignored
        np.savez(into / f"{split_of(folder)}-{inputs.shape[1]}.npz", allow_pickle=False, **arrays)


def _description(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / "dataset.json").read_bytes()))
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError):
        raise UserError(f"{folder / 'dataset.json'} is damaged. Nothing was imported.") from None
