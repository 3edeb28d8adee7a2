"""Restarts in a sweep: their tables, and their plot at equal work."""

import pytest

from dtsweep.analysis.results import Results
from dtsweep.report.figures import restarts

SPEC = """
base: {init_gain: 2.5, width: 8}
seeds: 2
evaluate:
  - {data: [5, 6], iterations: 8, examples: 60}
  - {data: 6, iterations: 8, examples: 60, restarts: 4, noise: 3}
  - {data: 6, iterations: 8, examples: 60, restarts: 4, choose: vote}
  - {data: 6, iterations: 8, examples: 60, noise: 3}
"""


def test_the_tables_and_the_plot_have_each_count_and_name_the_ceiling(project):
    assert project.run(project.tiny(SPEC), figures=True).status == 0
    names = ["6 bits, most confident of 4 restarts, noise 3", "6 bits, vote of 4 restarts"]
    summary, curves = project.table("summary").set_index("evaluation"), project.table("curves")
    assert summary.index.tolist() == ["5 bits", "6 bits", *names, "6 bits, noise 3"]
    by_count = curves[curves.evaluation == names[0]].groupby(["restarts", "iteration"])
    means, ceilings = by_count.accuracy.mean(), by_count.ceiling.mean()
    assert summary["mean"][names[0]] == pytest.approx(means[4, 8])
    assert summary["mean"]["6 bits, noise 3"] == pytest.approx(means[1, 8])
    assert set(curves[curves.evaluation == "6 bits"].restarts) == {1}

    (group,) = Results(project.store.sweep("spec"), project.store).panels[names[0]]
    shared = {1: means[1, 8], 2: means[2, 4], 4: means[4, 2]}
    assert restarts.at_equal_work(group) == pytest.approx(shared)
    *lines, ceiling = restarts.against_work(group, None).series
    assert [(line.label, line.x[0], line.x[-1]) for line in lines] == [
        ("1 restart", 1, 8),
        ("2 restarts", 2, 16),
        ("4 restarts", 4, 32),
    ]
    assert ceiling.mean.tolist() == pytest.approx(ceilings[4].tolist())
    assert "Ceiling: any restart was right" in project.report()


@pytest.mark.parametrize("option", ["choose: vote", "noise_every: 2"])
def test_an_option_without_restarts_is_refused(project, option):
    ran = project.cli("plan", project.tiny(f"evaluate: [{{data: 6, {option}}}]"))
    assert (ran.status, "`restarts`" in ran.err) == (2, True)
