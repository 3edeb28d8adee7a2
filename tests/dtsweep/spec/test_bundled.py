import pytest
import yaml

from dtsweep.spec.bundled import PURPOSES, bundled_specs
from dtsweep.spec.load import load_spec
from dtsweep.spec.values import number
from tests.project import sudoku_lines

TINY = ["width=4", "max_iters=2", "epochs=1", "train_examples=10", "batch_size=4", "seeds=1"]
SMALL = {"examples": 2, "iterations": 3, "after": 1, "samples": 2, "seeds": 1, "ponder_target": 2}
SMALL |= {"restarts": 2, "val_examples": 2, "gpu": 0, "held_out": 2, "heads": 1, "cycles": 1}


def shrunk(value, key=None):
    """The same spec with small counts and mazes, three values of tau, and a puzzle in 5,000."""
    if isinstance(value, dict):
        smaller = {
            name: shrunk(item, key if name == "choice" else name) for name, item in value.items()
        }
        return ({"train_data": 120} if value.get("problem") == "chess" else {}) | smaller
    if isinstance(value, list):
        return [shrunk(item, key) for item in (value[:3] if key == "tau" else value)]
    if key in ("data", "train_data", "next"):
        size = number(int)(value)
        return size // 5000 if size >= 10_000 else {30: 10, 201: 15, 801: 17}.get(size, size)
    return SMALL.get(key, value)


def import_data(project, text):
    if "chess" in text:
        project.import_puzzles(300, "lichess" if "lichess" in text else "official")
    if "sudoku" in text:
        project.import_easy_and_hard_sudoku()
    if "sudoku_extreme" in text:
        (folder := project.root / "extreme").mkdir()
        for seed, split in enumerate(("train", "test")):
            (folder / f"{split}.csv").write_text("\n".join(sudoku_lines(5, range(50, 54), seed)))
        project.cli("data", "import", "extreme", "--name=sudoku_extreme")
    if "maze_hard" in text:
        project.import_maze_hard(10)
    if "text" in text:
        (project.root / "book.txt").write_text("Think longer. " * 20)
        project.cli("data", "import", "book.txt", "--problem=text", "--name", "text")
    if "official" in text:
        for problem, sizes in {"prefix_sums": (32, 48, 512), "mazes": (9, 13, 59)}.items():
            flags = [f"--problem={problem}", "--examples=10", *(f"--size={n}" for n in sizes)]
            project.cli("data", "export", "generated", "files", *flags)
        project.cli("data", "import", "files", "--name", "official")


SECOND_STAGES = ("record_maze_hard", "record_maze_hard_search")
SELF_CONTAINED = [n for n in bundled_specs() if n not in ("chess_ablation", *SECOND_STAGES)]


@pytest.mark.parametrize("name", SELF_CONTAINED)
def test_every_bundled_spec_plans_without_its_data(project, name):
    ran = project.cli("plan", name)
    assert ran.status == 0
    lines = [line for line in ran.err.splitlines() if "`dtsweep data " not in line]
    assert all(name.startswith("trm") and "a trial of about" in line for line in lines)


@pytest.mark.parametrize("name", sorted({*SELF_CONTAINED} - {"chess_search"}))
def test_every_bundled_spec_runs_when_shrunk(project, name):
    content = shrunk(load_spec(name).document.content)
    text = yaml.safe_dump(content, sort_keys=False)
    import_data(project, text)
    sets = list(TINY)
    if name.startswith("looped"):
        sets += ["heads=1", "train_data=3", "train_mix=[1, 2]"]
    if "text" in name:
        sets.append("train_data=5")
    if "curriculum" in text:
        sets.append("epochs=3")
    inherited = project.write(yaml.safe_dump({"base": content.pop("base", {})}), "inherited")
    spec = project.write(yaml.safe_dump({"extends": inherited} | content, sort_keys=False))
    ran = project.run(spec, *(f"--set={assignment}" for assignment in sets))
    assert ran.status == 0, ran.err
    summary = project.table("summary", name)
    assert (set(summary.seeds), set(summary.diverged)) == ({1}, {0})
    assert "diverged" not in set(project.table("runs", name).state)
    assert project.table("probes", name).empty == ("kind:" not in text)


@pytest.mark.parametrize("name", SECOND_STAGES)
def test_a_second_stage_runs_after_its_first(project, name):
    assert "makes those first" in project.cli("plan", name).err
    project.import_maze_hard(10)
    small = {"width": 4, "epochs": 1, "train_examples": 10}
    for stage in ("record_maze_hard_small", name):
        content = shrunk(load_spec(stage).document.content)
        for settings in content.get("arms", {"": content["base"]}).values():
            settings |= small
        text = yaml.safe_dump(content | {"seeds": 1}, sort_keys=False)
        project.write(
            text.replace("spec: record_maze_hard_small", "spec: record_maze_hard_small.yaml"), stage
        )
    ran = project.run(f"{name}.yaml")
    assert ran.status == 0, ran.err
    assert set(project.table("summary", name).seeds) == {1}


def test_the_chess_study_goes_from_puzzles_to_effects(project):
    project.import_puzzles(300)
    assert "Run the search chess_search first." in " ".join(
        project.cli("plan", "chess_ablation").err.split()
    )
    small = ["width=4", "epochs=1", "train_examples=20", "val_examples=2", "warmup_updates=0"]
    small += ["search.space.train_data={int: [20, 99]}", "search.space.batch_size={int: [4, 8]}"]
    small += ["search.budget={epochs: 8}", "search.objective={data: [100, 110], iterations: 2}"]
    small += ["evaluate={data: [200, 210], iterations: 2}"]
    assert project.run("chess_search", *(f"--set={change}" for change in small)).status == 0
    assert project.run("chess_ablation").status == 0
    assert project.epochs_trained == 3 * 2
    assert project.table("effects", "chess_ablation").term.tolist() == [
        "arm",
        "recall",
        "arm:recall",
    ]


def test_the_papers_figures_share_their_runs(project):
    def runs(*names):
        trials = (t for name in names for t in project.json("plan", name)["trials"])
        return {str(trial["settings"]) for trial in trials}

    assert runs("figure_04", "figure_06") < runs("figure_01", "figure_02")
    assert runs("figure_05") < runs("figure_07")
    assert len(runs("figure_14") & runs("figure_03") & runs("figure_07")) == 3
    assert len(runs("figure_08") & runs("figure_09") & runs("figure_10") & runs("figure_11")) == 9


def test_the_list_groups_every_spec_under_its_purpose(project):
    groups = [part.splitlines() for part in project.cli("list").out.strip().split("\n\n")]
    listed = {line.split()[0]: title for title, *lines in groups for line in lines}
    assert listed == {name: PURPOSES[file.parent.name] for name, file in bundled_specs().items()}


def test_a_shown_spec_is_its_file_and_plans_the_same_runs_when_saved(project):
    text = project.cli("show", "study_sums_sizes").out
    assert text == bundled_specs()["study_sums_sizes"].read_text()
    (project.root / "mine.yaml").write_text(text)
    assert project.json("plan", "mine.yaml") == project.json("plan", "study_sums_sizes")
    ran = project.cli("show", "dem")
    assert (ran.status, 'Did you mean "demo"?' in ran.err) == (2, True)
