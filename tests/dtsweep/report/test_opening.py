"""The opening, against results that are made up and against the tables."""

import re
import shlex
import shutil
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dtsweep.analysis.results import Results
from dtsweep.report.opening.summary import opening_of
from dtsweep.report.report_data import ReportData
from tests.dtsweep.made_up import made_up, record, with_finals
from tests.project import SEARCH

DIVERGED = "diverged"


def test_a_settled_result_reads_like_that_of_a_paper(project):
    def curve(settings):
        return lambda size: [0.96 + settings.seed / 100 if settings.recall or size < 8 else 0]

    text = "arms: {Plain: {recall: false}, Recall: {}}\nseeds: 4"
    assert opening_of(made_up(project, text, curve, evaluate="{data: [4, 8, 64]}")) == (
        [
            "Recall wins on 64 bits, with 97.5% ± 1.3 over 4 seeds and 1,000 examples.",
            "It beats the baseline, Plain, by 97.5 points, and that is settled (p = 0.008).",
            "Trained on 4 bits, it solves 95% or more of 1,000 examples of each size up to 64 "
            "bits, and the baseline only up to 4 bits.",
            "Against Plain, Recall had 1.2 times the parameters, which may account for its lead.",
        ],
        "",
    )


@pytest.mark.parametrize(
    ("finals", "said", "unsaid"),
    [
        ({"a": [0], "b": [1]}, "one seed cannot settle that", "wins"),
        ({"a": [0, 0], "b": [0, 0]}, "Nothing is solved on 9 bits.", "tie"),
        ({"a": [DIVERGED] * 2, "b": [DIVERGED] * 2}, "Every run diverged.", "tie"),
        ({"a": [1] * 4, "b": [1] * 4}, "it takes a harder test", "wins"),
        ({"a": [0] * 4, "b": [1] * 4, "c": [1] * 4}, "c beats the baseline, a, by 100.0", "wins"),
        ({"a": [1] * 3, "b": [0] * 3}, "It beats the runner-up, b, by 100.0", "baseline"),
        ({"a": [0.2, 0.8] * 2, "b": [0.21, 0.81] * 2}, "More seeds may settle it", "would not"),
        ({"a": [0.99, 0.99, 0.995], "b": [1] * 3}, "a and b both solve 9 bits with all 3", "tie"),
        ({"a": [0.5] * 5, "b": [0.5] * 5}, "a and b tie for the best", "ahead"),
        ({"a": [0.4, 0.6] * 2, "b": [0.6, 0.4] * 2}, "a and b share the lead", "tie for"),
        ({"a": [0.3, 0.7], "b": [0.55, 0.95]}, "needs more seeds, such as 12", "such as 4"),
        ({"a": [0] * 2, "b": [1] * 2}, "A verdict needs more seeds, such as 4", "harder"),
        (
            {"a": [DIVERGED] * 6, "b": [0.5] * 6, "c": [1] * 6},
            "the baseline, a (6 of 6 diverged), by 100.0",
            "baseline, b",
        ),
        ({"a": [1, 1, *[DIVERGED] * 4], "b": [0.9] * 6}, "b wins", "a wins"),
        ({"a": [0, *[DIVERGED] * 5], "b": [1] * 6}, "b wins", "seed cannot"),
        ({"a": ["failed"] * 3, "b": [1] * 3, "c": [0] * 3}, "a, has no result yet", "wins"),
        ({"a": [0, "new", "partial"], "b": [1] * 3}, "Some seeds of a are missing", "wins"),
        ({"a": [0, 0, "failed"], "b": [1] * 3}, "The runs that are missing", "wins"),
        ({"a": [0] * 4, "b": [1, 1, 1, 0], "c": [1] * 4}, "lead over b is not settled", "wins"),
    ],
    ids=str,
)
def test_it_claims_what_the_seeds_show_and_no_more(project, finals, said, unsaid):
    text = " ".join(opening_of(with_finals(project, finals)).sentences)
    assert said in text
    assert unsaid not in text


@pytest.mark.parametrize(
    ("seeds", "given", "first"),
    [("3", "{start: 3, most: 24}", 0), ("[1, 2, 3]", "{start: [1, 2, 3], most: 24}", 1)],
)
def test_its_command_keeps_the_seeds_corrects_for_the_looks_and_is_the_last(
    project, seeds, given, first
):
    finals = {"a": [0.3, 0.5, 0.7] * 9, "b": [0.35, 0.75, 0.5] * 9}
    sentences, command = opening_of(with_finals(project, finals, seeds=seeds))
    assert sentences[-1] == "More seeds may settle it, and this adds up to 24 while it is open:"
    assert shlex.split(command)[-2:] == ["--set", f"seeds={given}"]
    planned = project.json("plan", *shlex.split(command)[2:])
    assert [t["settings"]["seed"] for t in planned["trials"]] == [*range(first, first + 6)] * 2
    assert sum(trial["state"] == "complete" for trial in planned["trials"]) == 6

    report = with_finals(project, finals, seeds=given)
    assert (report.headline.looks, opening_of(report).command) == (4, "")
    assert "has had all the seeds that it allows" in opening_of(report).sentences[-1]


def test_a_searchs_winners_get_their_further_seeds_as_a_grid(project):
    search = "search: {space: {lr: {choice: 0.1}}, samples: 1, objective: {data: 5}, confirm: {}}"
    project.run(project.tiny(f"arms: {{A: {{}}, B: {{alpha: 0}}}}\nevaluate: 9\n{search}"))
    for gain, cell in enumerate(project.store.sweep_record("spec").cells):
        for seed in cell.runs:
            record(project.store, cell, seed, [(seed + gain) / 10])
    _, command = opening_of(ReportData([Results(project.store.sweep("spec"), project.store)]))
    assert command.startswith("dtsweep run results/sweeps/spec/best.yaml --set")
    trials = project.json("plan", *shlex.split(command)[2:])["trials"]
    assert [trial["state"] for trial in trials] == (["complete"] * 5 + ["new"] * 5) * 2


def test_where_nothing_solves_the_last_test_it_speaks_of_the_one_before(project):
    text = "grid: {alpha: [0, 1]}\nseeds: 3"
    report = made_up(project, text, lambda s: lambda n: [s.alpha * (n < 9)], evaluate=[5, 9])
    first, second, *_ = opening_of(report).sentences
    assert (first, second[:24]) == ("Nothing is solved on 9 bits.", "alpha=1 wins on 5 bits, ")


def test_after_a_tie_it_names_the_cells_that_it_speaks_of(project):
    text = "arms: {A: {}, B: {alpha: 0}, C: {alpha: 0.5}}\nseeds: 3"
    _, speed, reach, advice = opening_of(
        made_up(project, text, lambda s: [1], evaluate=[5, 9])
    ).sentences
    assert reach == "Trained on 4 bits, C solves all 1,000 examples of each size up to 9 bits."
    assert speed == "C and B need as many iterations to solve it, at iteration 1."
    assert advice.startswith("Every seed of these succeeds")


def test_an_arm_that_overthinks_is_named(project):
    report = made_up(project, "grid: {alpha: [0, 1]}\nseeds: 3", lambda s: [0, 0.9, s.alpha])
    expected = "alpha=0 overthinks: it peaks at 90.0% near iteration 2, and falls to 0.0%."
    assert opening_of(report).sentences[-1] == expected


def test_overthinking_is_said_wherever_it_explains_a_result(project):
    """The opening is full without it: it has the leaders, their speed, the lead and its reach."""
    text = "arms: {Plain: {alpha: 0}, Half: {alpha: 0.5}, Whole: {}}\nseeds: 4"

    def curve(settings):
        easy = [0] * int(4 * settings.alpha) + [1] * 4 if settings.alpha else [0.73, 0]
        return lambda size: easy if size < 99 else [0.6 * settings.alpha, 0]

    said = opening_of(made_up(project, text, curve, evaluate=[8, 9, 99])).sentences
    assert "Plain overthinks: it peaks at 73.0% near iteration 1, and falls to 0.0%." in said
    assert said[1].startswith("Half and Whole overthink: Whole peaks at 60.0%")
    said = " ".join(opening_of(made_up(project, text, curve, evaluate=99)).sentences)
    assert ("Whole overthink" in said, "does not extrapolate" in said) == (True, False)


def test_the_terminal_keeps_the_winner_among_more_cells_than_it_shows(project):
    grid = f"grid: {{epochs: {[*range(1, 25)]}}}\nseeds: 2"
    made_up(project, grid, lambda s: [0] * (s.epochs != 23) + [1] * 3, evaluate=[8, 9])
    tables = project.run("spec.yaml").out.split("The best 20 of 24 cells.")[1:]
    assert [re.search(r"epochs=\d+", table)[0] for table in tables] == ["epochs=23"] * 2


SCORES = st.sampled_from([[0], [1], [0.5], [0.99, 1], [0.4, 0.42, 0.44], [0, 1], [0.1, 0.5, 0.9]])
STATES = st.sampled_from(
    [[], [], [DIVERGED], [DIVERGED] * 9, ["failed", "new", "partial"], ["new"] * 9]
)


@st.composite
def sweeps(draw):
    seeds, finals = draw(st.integers(1, 7)), {}
    for name in "ABCD"[: draw(st.integers(1, 4))]:
        outcomes = st.sampled_from(draw(SCORES) + draw(STATES))
        finals[name] = [draw(outcomes) for _ in range(seeds)]
    return finals


def check_against_the_tables(report, name):
    """Check each claim of the sentences. `name` gives a cell's name as they write it."""
    (results,), sentences = report.sweeps, opening_of(report).sentences
    text, last = " ".join(sentences), list(results.panels)[-1]
    summary = results.summary().query("evaluation == @last").dropna(subset="mean")
    summary = summary[summary.cell.isin([g.cell.name for g in results.comparison_set(last).groups])]
    means = dict(zip(summary.cell.map(name), summary["mean"], strict=True))
    table = results.comparisons().query("evaluation == @last").itertuples()
    rows = {frozenset(map(name, (row.cell, row.baseline))): row for row in table}
    assert len([sentence for sentence in sentences if " overthink" not in sentence]) <= 6
    assert [sentence for sentence in sentences if len(sentence.split()) > 28] == []
    if not report.has_ended:
        best = [cell for cell, mean in means.items() if mean == max(means.values())]
        leading = [sentence for sentence in sentences if sentence.startswith("So far")]
        assert sorted(re.findall(r"\b[A-D]\b", " ".join(leading))) == best
        return
    if not any(means.values()):
        assert not means or re.match("Nothing is solved|Every run diverged", text)
        return
    top = [cell for cell, mean in means.items() if mean == max(means.values())]
    named = re.findall(r"\b[A-D]\b", sentences[0])
    if " solve " in sentences[0]:
        assert set(top) <= set(named) <= set(summary.query("succeeded == 1").cell.map(name))
        top = named
    else:
        assert named == top
        assert f"{100 * means[top[0]]:.1f}%" in sentences[0]
    assert ("so far" in text) == bool(
        results.summary().query("evaluation == @last").unfinished.any()
    )
    assert set(re.findall(r"the baseline, ([A-D])", text, re.IGNORECASE)) <= {"A"}

    gaps = {
        rival: (gap, True) for rival, gap in re.findall(r"beats the \S+ (\w).*? by (\S+)", text)
    }
    gaps |= {
        who: (gap, False) for gap, who in re.findall(r"(\S+) points ahead of the \S+ (\w)", text)
    }
    assert gaps or len(top) > 1 or len(means) == 1 or "A" not in means
    for rival, (gap, settled) in gaps.items():
        leader = name(report.headline.leaders[0].cell.name)
        assert leader in top
        assert float(gap) == pytest.approx(100 * (means[leader] - means[rival]), abs=0.051)
        if row := rows.get(frozenset((leader, rival))):
            assert settled == (row.verdict != "undecided")
    if " wins " in text:
        assert all(settled for _, settled in gaps.values())
        assert top == ["A"] or rows[frozenset((*top, "A"))].verdict == "better"
    if "ore seeds may settle it" in text and len(top) == 1 and "runner-up" not in text:
        assert "lead over" in text or rows[frozenset((*top, "A"))].verdict == "undecided"


@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(finals=sweeps())
def test_the_sentences_agree_with_the_tables(project, finals):
    shutil.rmtree(project.root / "results", ignore_errors=True)
    check_against_the_tables(with_finals(project, finals), lambda cell: cell)


def test_those_of_a_search_with_pruned_and_diverged_samples_do_too(project):
    search = SEARCH.replace("1e-1]", "1e-1]}\n    init_gain: {choice: [1, 1.5, 2, 1e12]")
    arms = "arms: {A: {}, B: {alpha: 0}}\nevaluate: {data: 2, examples: 200}"
    project.run(project.tiny(f"{arms}{search}  confirm: {{top: 2, seeds: 3}}"))
    assert set(project.table("samples").state) == {"complete", "pruned", "diverged"}
    report = ReportData([Results(project.store.sweep("spec"), project.store)])
    check_against_the_tables(report, lambda cell: cell[0])
    assert re.search(r"The search chose .* from 8 samples, of which \d trained", project.report())


def test_a_net_that_stops_by_itself_has_its_steps_at_both_ends_in_the_opening(project):
    report = made_up(project, "base: {halting: act}", lambda settings: [1], evaluate=[4, 8, 16])
    for group in report.sweeps[0].groups:
        steps = replace(group.measured[0], steps=[group.evaluation.selection.data / 2])
        project.store.run(group.cell.runs[0]).save_measured(steps)
    sentences = opening_of(
        ReportData([Results(project.store.sweep("spec"), project.store)])
    ).sentences
    assert "It takes 2.0 steps on 4 bits, and 8.0 on 16 bits." in sentences
