"""Main effects and interactions, on results that are made up so that the truth is known."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.coverage_effects import KINDS, coverage, false_effects
from dtsweep.analysis.contrasts import contrast
from dtsweep.analysis.verdicts import ALL_EXAMPLES
from dtsweep.report.opening.summary import opening_of
from tests.dtsweep.made_up import made_up

GRID = "grid: {alpha: [0, 1], recall: [false, true]}\nseeds: 5\n"


def needs_both(settings):
    """Alone, alpha adds 10 points and recall 20. Together they add 40 more than that."""
    gain = 0.1 * settings.alpha + 0.2 * settings.recall + 0.4 * settings.alpha * settings.recall
    return [0.1 + gain + 0.01 * settings.seed]


def test_a_grid_has_each_main_effect_and_interaction_in_its_table_figure_and_opening(project):
    opening = " ".join(opening_of(made_up(project, GRID, needs_both)).sentences)
    effects = project.table("effects")
    assert effects[["term", "level", "verdict"]].values.tolist() == [
        ["alpha", "1", "better"],
        ["recall", "true", "better"],
        ["alpha:recall", "1:true", "better"],
    ]
    assert effects.effect.tolist() == pytest.approx([0.3, 0.4, 0.4])
    assert ((effects.effect_low < effects.effect) & (effects.effect < effects.effect_high)).all()
    assert "recall=true gains 40.0 points against false" in opening
    assert "recall=true is +20.0 points with alpha=0, but +60.0 with alpha=1." in opening
    project.cli("report", "spec")
    assert list(project.root.glob("reports/spec_files/main-effects-and-interactions*.pdf"))


def test_the_arm_is_an_axis_and_each_level_is_set_against_the_first(project):
    text = "arms: {a: {width: 2}, b: {width: 4}, c: {width: 8}}\ngrid: {alpha: [0, 1]}\nseeds: 2"
    made_up(project, text, lambda s: [s.width / 10 + s.alpha / 10])
    effects = project.table("effects").set_index(["term", "level"]).effect
    assert effects.to_dict() == pytest.approx(
        {
            ("arm", "b"): 0.2,
            ("arm", "c"): 0.6,
            ("alpha", "1"): 0.1,
            ("arm:alpha", "b:1"): 0,
            ("arm:alpha", "c:1"): 0,
        }
    )


def test_a_grid_with_a_cell_left_out_has_no_effects(project):
    made_up(project, GRID + "exclude: [{alpha: 1, recall: true}]", needs_both)
    assert project.table("effects").empty


def test_the_interval_of_two_cells_covers_welchs():
    scores = np.array([[0.31, 0.42, 0.38, 0.35], [0.52, 0.41, 0.66, 0.58]])
    found = contrast(scores, np.array([-1.0, 1.0]), ALL_EXAMPLES)
    welch = stats.ttest_ind(scores[1], scores[0], equal_var=False)
    low, high = welch.confidence_interval()
    assert found.low <= low + 1e-9 < high - 1e-9 <= found.high
    assert found.p_value >= welch.pvalue - 1e-9


@pytest.mark.parametrize("kind", ["Widely spread", "All or nothing"])
def test_intervals_cover_the_true_effect_and_few_effects_are_false(kind):
    assert coverage(KINDS[kind], seeds=5, grids=500) >= 0.93
    assert false_effects(KINDS[kind], seeds=5, grids=500) <= 0.05
