"""The judging of the papers' claims, on sweeps whose results are known."""

import pytest

from benchmarks import judging, papers
from benchmarks.claims import CLAIMS
from benchmarks.judging import CONSISTENT, FAILS, HOLDS, NOT_SEEN, OPEN, Claim, Side
from dtcore.results.records import Readings
from dtsweep.analysis.results import Results
from dtsweep.spec.load import load_spec
from dtsweep.text.errors import UserError
from tests.dtsweep.made_up import made_up, with_finals

HIGH, LOW, MIXED = [0.98, 1, 1, 0.99], [0, 0.02, 0, 0], [0, 1, 1, 0]


def judged(project, *tests):
    results = Results(project.store.sweep("spec"), project.store)
    return papers.judged(Claim("1", "", "spec", [judging.Test(*test) for test in tests]), results)


@pytest.mark.parametrize(
    ("one", "other", "more", "far_more", "the_same"),
    [
        (HIGH, LOW, HOLDS, HOLDS, FAILS),
        (LOW, HIGH, FAILS, FAILS, FAILS),
        (HIGH, MIXED, OPEN, OPEN, OPEN),
        (HIGH, [1] * 4, OPEN, FAILS, OPEN),
        ([*HIGH, 1], [1] * 5, OPEN, FAILS, HOLDS),
        ([*HIGH, 1], [0.95, 0.96, 0.95, 0.95, 0.95], HOLDS, FAILS, HOLDS),
        ([1] * 8, [1] * 8, NOT_SEEN, NOT_SEEN, CONSISTENT),
        (HIGH, ["diverged"] * 4, HOLDS, HOLDS, FAILS),
        (LOW, [0] * 4, NOT_SEEN, NOT_SEEN, CONSISTENT),
        ([1], [1], OPEN, OPEN, OPEN),
    ],
)
def test_each_kind_of_claim_gets_its_verdict(project, one, other, more, far_more, the_same):
    with_finals(project, {"a": one, "b": other}, "report: {margin: 0.1}")
    kinds = ("more", "far more", "the same")
    verdicts = [judged(project, (Side("a"), kind, Side("b")))[1] for kind in kinds]
    assert verdicts == [more, far_more, the_same]


def test_a_claim_has_the_reports_own_p_and_needs_all_its_tests(project):
    with_finals(project, {"a": HIGH, "b": LOW, "c": MIXED})
    text, verdict = judged(project, *((Side("a"), "more", Side(arm)) for arm in "bc"))
    first, second = project.table("comparisons").p_adjusted
    assert [line.split("p = ")[1] for line in text.split("<br>")] == ["0.016", f"{second:.2g}"]
    assert (first, verdict) == (1 / 64, OPEN)


def test_a_fall_and_a_probe_are_judged_by_their_own_numbers(project):
    text = "arms: {a: {recall: true}, b: {recall: false}}\nseeds: 4\n"
    made_up(
        project,
        text + "probes: [{kind: convergence, iterations: 2}]",
        lambda settings: [0.5, 0.5] if settings.recall else [1, 0.5],
        readings=lambda s: Readings([1, 2], {"state_change": [8, 2 if s.recall else None]}),
    )
    for reading, expected in (
        (judging.fall, "b 50.0% (4) against a 0.0% (4)"),
        (judging.change_left(0), "b 100.0% (4) against a 25.0% (4)"),
    ):
        finding, verdict = judged(project, (Side("b", 0, reading), "more", Side("a", 0, reading)))
        assert (finding.partition(":")[0], verdict) == (expected, HOLDS)


def test_counts_of_steps_are_not_taken_for_solved_tests(project):
    with_finals(project, {"a": [1] * 4, "b": [1] * 4})
    many, few = (Side(arm, reading=judging.always(n)) for arm, n in (("a", 12), ("b", 3)))
    assert judged(project, (many, "more", few, " steps"))[1] == HOLDS


def test_an_unfinished_sweep_is_not_judged(project):
    with_finals(project, {"a": [1, "new"]})
    with pytest.raises(UserError, match="spec has not finished"):
        papers.finished("spec", project.store)


def test_the_table_keeps_the_rows_of_sweeps_that_are_not_read(project):
    with_finals(project, {"a": HIGH, "b": LOW})
    sweeps, page = {"spec": papers.finished("spec", project.store)}, papers.PAGE.read_text()
    assert papers.table(CLAIMS, {}, page) == papers.TABLE.search(page)[0]

    new = Claim("2", "New.", "spec", [judging.Test(Side("a"), "more", Side("b"))])
    old = Claim("1", "Old.", "other", [])
    page = f"| 1 | Old. | As it was | {FAILS} |\n| 2 | New. | Stale | {OPEN} |"
    count, *_, kept, fresh = papers.table([new, old], sweeps, page).splitlines()
    assert count.startswith("Of the 2 claims, 1 hold, 1 do not, and 0 are undecided.")
    assert kept == page.splitlines()[0]
    assert fresh.startswith("| 2 | New. | a 99.2% (4)")
    with pytest.raises(UserError, match="Name other too"):
        papers.table([new, old], sweeps, "")


def test_every_claim_names_arms_of_its_spec_and_stands_in_the_table():
    table = papers.TABLE.search(papers.PAGE.read_text())[0]
    for claim in CLAIMS:
        arms = {side.arm for test in claim.tests for side in (test.one, test.other)}
        assert arms <= set(load_spec(claim.sweep).document.content["arms"])
        assert f"| {claim.figures} | {claim.text} |" in table
