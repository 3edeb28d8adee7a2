"""The studies in `examples/`, shrunk."""

import ast
import subprocess
import sys

import numpy as np
import pytest

from tests.manual import PAGES, ROOT

EXAMPLES = ROOT / "examples"
TINY = [f"--set={each}" for each in ("width=4", "max_iters=2", "seeds=1", "batch_size=4")]


def puzzles(count, blanks, seed):
    """Lines of one solved board with other digits and other blanks."""
    draws, cells = np.random.default_rng(seed), np.arange(9)
    board = (3 * cells[:, None] + cells[:, None] // 3 + cells).ravel() % 9
    for _ in range(count):
        solution = 1 + draws.permutation(9)[board]
        puzzle = solution * (draws.permutation(81) >= blanks)
        yield ",".join("".join(map(str, each)) for each in (puzzle, solution))


def test_sudoku_goes_from_its_files_to_a_report(project):
    hard = [line for blanks in range(47, 65) for line in puzzles(2, blanks, blanks)]
    (project.root / "easy.csv").write_text("\n".join(["puzzle,solution", *puzzles(20, 45, 0)]))
    (project.root / "hard.csv").write_text("\r\n".join(hard), encoding="utf-8-sig")
    script = [sys.executable, EXAMPLES / "sudoku/to_arrays.py", "easy.csv", "hard.csv", "arrays"]
    subprocess.run(script, check=True)
    saved, (puzzle, solution) = np.load("arrays/test-47.npz"), hard[0].split(",")
    assert "".join(map(str, 1 + saved["targets"][0].ravel())) == solution
    assert "".join(map(str, (saved["inputs"][0].T @ np.arange(1, 10)).T.ravel())) == puzzle

    project.cli("data", "import", "arrays", "--name", "sudoku", "--channels", "first")
    sets = ["epochs=1", "val_examples=2"]
    sets += [f"evaluate.0.{key}=2" for key in ("examples", "iterations")]
    ran = project.run(str(EXAMPLES / "sudoku/sudoku.yaml"), *TINY, *(f"--set={s}" for s in sets))
    assert ran.status == 0, ran.err
    assert "\n64 blanks " in ran.out  # So many sizes are listed downwards.
    summary = project.table("summary", "sudoku")
    assert (summary.arm.nunique(), set(summary.seeds)) == (2, {1})


def test_the_own_loss_has_its_term_and_its_metric(project):
    sets = ["epochs=3", "train_examples=8", "evaluate.0.examples=2", "evaluate.0.iterations=3"]
    ran = project.run(str(EXAMPLES / "own_loss/steady.yaml"), *TINY, *(f"--set={s}" for s in sets))
    assert ran.status == 0, ran.err
    assert project.table("history", "steady").change.dropna().gt(0).sum() == 6
    assert project.table("metrics", "steady").value.between(0.5, 1).sum() == 3 * 2 * 3


@pytest.mark.parametrize("file", sorted(EXAMPLES.glob("*/*.py")), ids=lambda file: file.name)
def test_an_example_imports_only_what_the_manual_names(file):
    public = "".join(p.read_text() for p in PAGES if p.name in ("python.md", "extending.md"))
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith(("dtcore", "dtsweep")):
            assert f"from {node.module} import" in public
            assert all(each.name in public for each in node.names)
