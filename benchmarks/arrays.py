"""Time the import of a million examples of 9x9 grids with 9 channels."""

import tempfile
import zipfile
from pathlib import Path

import numpy as np

from benchmarks.commands import run_module

EXAMPLES, AT_ONCE = 1_000_000, 10_000


def write(file: Path) -> None:
    """Write in slices, because a child process's peak memory starts from its parent's."""
    random = np.random.default_rng(0)
    with zipfile.ZipFile(file, "w") as archive:
        for name, shape in (("inputs", (9, 9, 9)), ("targets", (9, 9))):
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                header = {"descr": "|u1", "fortran_order": False, "shape": (EXAMPLES, *shape)}
                np.lib.format.write_array_header_1_0(member, header)
                for _ in range(EXAMPLES // AT_ONCE):
                    member.write(random.integers(0, 9, (AT_ONCE, *shape), np.uint8).tobytes())


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        write(file := Path(name, "train-9.npz"))
        usage = run_module("dtsweep", "data", "import", ".", "--name", "grids", cwd=Path(name))
        print(f"{EXAMPLES:,} examples in {file.stat().st_size / 1e6:.0f} MB: {usage}")


if __name__ == "__main__":
    main()
