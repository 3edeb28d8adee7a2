"""No test repeats what a net was trained or chosen on, or else it says so."""

import shutil

import numpy as np
import pytest

from dtcore.data import Examples, generate
from dtcore.evaluate import evaluate
from tests.project import running_maximum
from tests.weights import checkpoint_of

CHESS = (
    "base: {problem: chess, data_source: %s, train_data: %d, train_examples: null, epochs: 1%s}\n"
)
ARRAYS = (
    "base: {problem: arrays, data_source: mine, width: 4, max_iters: 2, batch_size: 20, epochs: 1"
)


def chess(project, name, train_data, evaluate, parent=None, source="lichess"):
    tuned = f", init_from: {{sweep: {parent}}}" if parent else ""
    base = CHESS % (source, train_data, f", batch_size: 4{tuned}")
    return project.tiny(f"{base}evaluate: {evaluate}", name)


def refusal(project, spec):
    ran = project.cli("plan", spec)
    assert ran.status == 2
    return ran.err


def among(examples, *others):
    known = {row.tobytes() for other in others for row in other.rows}
    return np.array([row.tobytes() in known for row in examples.rows])


@pytest.mark.parametrize(("problem", "size"), [("prefix_sums", 7), ("mazes", 5)])
@pytest.mark.parametrize("weights", ["best", "last"])
def test_a_generated_test_is_scored_on_its_unseen_examples(project, problem, size, weights):
    base = f"base: {{problem: {problem}, train_data: {size}, train_examples: 100}}"
    test = f"evaluate: {{examples: 200, iterations: 3, checkpoint: {weights}}}"
    assert "are left out of its score" in project.run(project.tiny(f"{base}\n{test}")).out
    examples = generate(problem, size, 200)
    used = [generate(problem, size, 80, "train"), generate(problem, size, 20, "validation")]
    seen = among(examples, *(used if weights == "best" else used[:1]))
    assert 0.1 < project.table("summary").seen[0] == pytest.approx(seen.mean())

    curves = project.table("curves")
    run = checkpoint_of(project, curves.run_id[0])
    expected = evaluate(run.network(weights), run.settings, examples[np.flatnonzero(~seen)], 3)
    assert curves.position_accuracy.tolist() == pytest.approx(expected.position_accuracy)
    assert set(curves.examples) == {(~seen).sum()}
    assert not seen[project.table("misses").example].any()


def test_fresh_examples_count_and_so_do_a_parents(project, monkeypatch):
    drawn, fresh = [], Examples.fresh
    monkeypatch.setattr(Examples, "fresh", lambda *given: drawn.append(fresh(*given)) or drawn[-1])
    base = "base: {train_data: 8, fresh_examples: true, val_examples: 1}\nevaluate: 9"
    project.run(project.tiny(base, "pre"))
    project.run(project.tiny("base: {init_from: {sweep: pre}}\nevaluate: {data: 8, examples: 200}"))
    seen = among(
        generate("prefix_sums", 8, 200), *drawn, generate("prefix_sums", 8, 1, "validation")
    )
    assert 0.2 < project.table("summary").seen[0] == pytest.approx(seen.mean())


METHOD_THAT_DRAWS = """
from dtcore.methods import Progressive

class Drawing(Progressive):
    def {hook}(self, *arguments):
        arguments[-1].stream.random_raw(5)
        return super().{hook}(*arguments)
"""


def run_method_that_draws(project, hook):
    (project.root / f"{hook}.py").write_text(METHOD_THAT_DRAWS.format(hook=hook))
    base = f"train_data: 8, fresh_examples: true, val_examples: 1, method: {hook}:Drawing"
    project.run(project.tiny(f"base: {{{base}}}\nevaluate: {{examples: 200}}"))


def test_no_example_is_called_unseen_if_a_users_method_replaces_the_loss(project):
    run_method_that_draws(project, "loss")
    assert "partly training" in project.table("summary").evaluation[0]
    assert project.table("curves").examples[0] == 200


def test_seen_examples_are_exact_even_if_extra_terms_draws_random_numbers(project, monkeypatch):
    drawn, fresh = [], Examples.fresh
    monkeypatch.setattr(Examples, "fresh", lambda *given: drawn.append(fresh(*given)) or drawn[-1])
    run_method_that_draws(project, "extra_terms")
    validation = generate("prefix_sums", 8, 1, "validation")
    seen = among(generate("prefix_sums", 8, 200), *drawn, validation)
    assert project.table("summary").evaluation[0] == "8 bits"
    assert project.table("curves").examples[0] == (~seen).sum() < 200


def test_a_short_sequence_is_the_same_example_at_a_larger_size(project):
    base = "base: {problem: parity, input_bits: 12, train_examples: 400, max_iters: 1}"
    project.run(project.tiny(f"{base}\nevaluate: {{data: 12, examples: 300}}"))
    short = ((generate("parity", 12, 300).rows > 0).sum(axis=1) <= 4).mean()
    assert project.table("summary").seen[0] == pytest.approx(short)
    assert project.table("difficulty").difficulty.min() == 5


def test_where_too_few_are_unseen_the_name_says_so(project):
    ran = project.run(project.tiny("evaluate: {data: [4, 5], examples: 40}"))
    summary = project.table("summary")
    assert summary.evaluation.tolist() == ["4 bits (training examples)", "5 bits"]
    assert (summary.seen[0] > 0.8, summary.seen[1]) == (True, 0)
    assert "runs are scored on examples that they were trained or chosen on" in ran.out


def test_allow_overlap_scores_them_all_and_gives_their_share(project):
    project.run(project.tiny("base: {train_data: 7}\nevaluate: {examples: 99, allow_overlap: on}"))
    (row,) = project.table("summary").itertuples()
    assert (row.evaluation, project.table("curves").examples[0]) == ("7 bits", 99)
    assert row.seen > 0.1


def test_a_grandparents_puzzles_are_refused_also_under_runs_from(project):
    project.import_puzzles()
    project.run(chess(project, "first", 80, "{data: [100, 120]}"))
    project.run(chess(project, "second", 20, "{data: [100, 120]}", "first"))
    third = chess(project, "third", 20, "{data: [40, 60]}", "second")
    assert "overlaps an ancestor's training examples: 20 of its 20" in refusal(project, third)
    borrowed = project.write("runs_from: second\nevaluate: {data: [40, 60]}")
    assert "overlaps its parent's training examples" in refusal(project, borrowed)


def test_the_default_puzzles_are_new_to_the_run_or_are_named(project):
    project.import_puzzles()
    project.run(chess(project, "first", 80, "{iterations: 2}"))
    (row,) = project.table("summary", "first").itertuples()
    assert (row.evaluation, row.seen) == ("puzzles 80 to 96", 0)
    project.run(chess(project, "spec", 40, "{iterations: 2}", "first"))
    (row,) = project.table("summary").itertuples()
    assert (row.evaluation, row.seen) == ("puzzles 40 to 48 (training examples)", 1)


@pytest.mark.parametrize(
    ("sets", "name"),
    [
        (["train_examples=50"], "held-out puzzles 0 to 100"),
        (["train_data=120"], "validation examples of puzzles 0 to 120"),
    ],
)
def test_default_puzzles_come_from_the_training_range_if_it_has_spares_or_ends_the_data(
    project, sets, name
):
    project.import_puzzles()
    project.run(chess(project, "spec", 100, "{iterations: 2}"), *(f"--set={s}" for s in sets))
    (row,) = project.table("summary").itertuples()
    assert (row.evaluation, row.seen) == (name, "validation" in name)


def test_a_second_name_for_the_same_file_hides_nothing(project):
    project.import_puzzles()
    project.import_puzzles(name="again")
    spec = chess(project, "spec", 80, "{data: [60, 100], data_source: again}")
    assert "overlaps the run's training examples: 20 of its 40" in refusal(project, spec)
    project.import_arrays()
    project.import_arrays("other", test_4=running_maximum(100, 4, 0))
    spec = project.write(ARRAYS + "}\nevaluate: {data: 4, data_source: other}")
    assert "100 of its 100 are not new" in refusal(project, spec)


def test_a_parents_missing_or_replaced_data_is_reported(project):
    project.import_puzzles()
    project.import_puzzles(name="again")
    project.run(chess(project, "first", 80, "{data: [100, 120]}", source="again"))
    shutil.rmtree(project.root / "data/again")
    ran = project.run(chess(project, "spec", 20, "{data: [40, 60]}", "first"))
    assert 'its parent\'s data set "again" is not in data' in ran.err
    assert "may repeat training examples" in project.report()
    project.import_puzzles(70, name="again")
    ran = project.run(chess(project, "spec", 20, "{data: [100, 120]}", "first"))
    assert (ran.status, '"again" is no longer the data that' in ran.err) == (0, True)


def test_a_stray_duplicate_is_left_out_and_not_refused(project):
    train, test = running_maximum(100, 4, 0), running_maximum(199, 4, 1)
    project.import_arrays(test_4={n: np.concatenate([train[n][:1], test[n]]) for n in test})
    project.run(project.write(ARRAYS + "}\nevaluate: 4"))
    assert (project.table("summary").seen[0], project.table("curves").examples[0]) == (0.005, 199)


@pytest.mark.parametrize("text", [ARRAYS + "}", "runs_from: first"])
def test_arrays_without_data_are_tested_on_their_test_files(project, text):
    project.import_arrays()
    project.run(project.write(ARRAYS + "}", "first"))
    (cell,) = project.plan(project.write(text + "\nevaluate: {iterations: 3}")).sweep.cells
    assert [test.selection.part for test in cell.evaluations] == ["test-4", "test-6"]


def test_a_passage_that_is_also_in_the_training_text_is_left_out(project):
    text = np.random.default_rng(0).integers(97, 123, 4000, dtype=np.uint8)
    text[3800:] = text[:200]
    (project.root / "book.txt").write_bytes(text.tobytes())
    project.cli("data", "import", "book.txt", "--problem=text", "--name", "book")
    base = "base: {problem: text, data_source: book, train_data: 10, epochs: 1}"
    project.run(project.tiny(f"{base}\nevaluate: {{examples: 400}}"))
    assert project.table("summary").seen[0] == pytest.approx(190 / 390, abs=0.08)


def test_a_searchs_objective_is_no_later_sweeps_test(project):
    project.import_arrays()
    search = "search: {space: {lr: {uniform: [0.01, 0.1]}}, samples: 2, "
    search += "objective: {data: 6, examples: 10}}"
    project.run(project.write(f"{ARRAYS}}}\nevaluate: {{data: 6, examples: 20}}\n{search}", "tune"))
    best = "results/sweeps/tune/best.yaml"
    assert "allow_overlap" not in (project.root / best).read_text()
    assert (project.run(best).status, project.events) == (0, [])
    longer = [best, "--set=epochs=2", "--set=seeds=[9]", "--set=evaluate.0.examples=30"]
    for arguments in ([project.write("runs_from: tune\nevaluate: 6")], longer):
        cause = "overlaps the search tune's objective examples: 10 of its 30"
        assert cause in project.cli("plan", *arguments).err
    assert project.cli("plan", project.write(ARRAYS + "}\nevaluate: 6")).status == 0


def test_a_generated_objective_is_left_out_of_the_winners_test(project):
    search = "search: {space: {lr: {choice: 0.1}}, samples: 1, objective: {data: 7, examples: 50}}"
    project.run(project.tiny(f"evaluate: {{data: 7, examples: 200}}\n{search}"))
    seen = among(generate("prefix_sums", 7, 200), generate("prefix_sums", 7, 50, "search"))
    assert project.table("summary").seen.tolist() == pytest.approx([1, seen.mean()])
    assert (project.run("results/sweeps/spec/best.yaml").status, project.events) == (0, [])

    best = project.write(project.store.winners_file("spec").read_text(), "best")
    project.cli("pack", "spec_best", "best.zip")
    project.cli("merge", "best.zip", "--results=there")
    project.cli("remove", "spec")
    for results in ("--results=results", "--results=there"):
        assert project.run(best, "--set=seeds=[5]", results).status == 0
        assert project.table("summary", "spec_best", results).seen[0] == pytest.approx(seen.mean())


GRAPHS = """
import numpy as np
from torch import nn
from dtcore.networks import Network
from dtcore.problems import GeneratedProblem

class Loops(GeneratedProblem):
    def generate(self, size, count, stream):
        return (stream.random_raw((count, size * size)) % 2).astype(np.uint8)

    def encode(self, rows):
        size = round(rows.shape[1] ** 0.5)
        edges = rows.reshape(-1, size, size)
        return edges.astype(np.float32), edges.diagonal(0, 1, 2).astype(np.int64)

class Passing(Network):
    def __init__(self, settings):
        super().__init__()
        self.head = nn.Conv1d(1, 2, 1)

    def start(self, edges):
        return edges.sum(dim=2)[:, None], edges

    def step(self, state, edges, done):
        return state @ edges

    def read(self, state):
        return self.head(state)
"""


def test_fresh_examples_are_found_for_a_net_on_graphs(project):
    (project.root / "graphs.py").write_text(GRAPHS)
    base = "problem: 'graphs:Loops', model: 'graphs:Passing', train_data: 3, fresh_examples: true"
    ran = project.run(project.tiny(f"base: {{{base}}}\nevaluate: {{data: 3, examples: 500}}"))
    assert ran.status == 0, ran.out + ran.err
    trained_or_validated = 1 - (1 - 1 / 512) ** (3 * 40 + 50)
    assert project.table("summary").seen[0] == pytest.approx(trained_or_validated, abs=0.07)
