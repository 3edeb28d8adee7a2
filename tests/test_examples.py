"""The studies in `examples/`, shrunk."""

import ast

import pytest

from tests.manual import PAGES, ROOT

EXAMPLES = ROOT / "examples"
TINY = [f"--set={each}" for each in ("width=4", "max_iters=2", "seeds=1", "batch_size=4")]


def test_the_sudoku_nets_own_setting_changes_its_training(project):
    project.import_easy_and_hard_sudoku()
    sets = ["epochs=1", "train_examples=40", "val_examples=2"]
    sets += [f"evaluate.{n}.{key}=2" for key in ("examples", "iterations") for n in (0, 1)]
    ran = project.run(str(EXAMPLES / "sudoku/sudoku.yaml"), *TINY, *(f"--set={s}" for s in sets))
    assert ran.status == 0, ran.err
    assert project.table("runs", "sudoku").cycles.tolist() == [1, 2]
    assert project.table("history", "sudoku").loss.nunique() == 2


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
