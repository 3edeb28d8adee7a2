import itertools

import pytest

from dtsweep.search.pairwise import combinations

SEARCH = """
base: {epochs: 1}
search:
  samples: 12
  objective: {data: 5, iterations: 2, examples: 4}
"""


def samples(project, text):
    ran = project.run(project.tiny(text))
    assert ran.status == 0, ran.err
    return project.table("samples")


def test_whole_numbers_take_steps_or_a_log_scale(project):
    space = (
        "  space: {width: {int: [2, 11], step: 3}, warmup_updates: {int: [1, 10000], log: true}}"
    )
    drawn = samples(project, SEARCH + space)
    assert {2, 5, 8, 11} >= set(drawn.width) > {2}
    assert drawn.warmup_updates.median() < 1000  # Evenly drawn, nine in ten would be above.


def test_an_arm_has_its_own_ranges_and_is_not_searched_in_what_it_fixes(project):
    arms = """
arms:
  shared: {}
  own: {space: {lr: {uniform: [0.5, 0.6]}, clip: {choice: [null, 2]}}}
  fixed: {lr: 0.3}
  whole: {lr: 0.3, alpha: 1}
"""
    space = "  space: {lr: {log_uniform: [1e-3, 1e-2]}, alpha: {uniform: [0, 1]}}"
    drawn = samples(project, SEARCH.replace("12", "4") + space + arms).set_index("arm")
    assert drawn.lr["shared"].between(1e-3, 1e-2).all()
    assert drawn.lr["own"].between(0.5, 0.6).all()
    assert drawn.lr["fixed"].isna().all()
    assert drawn.alpha["fixed"].nunique() == 4
    assert list(drawn.index).count("whole") == 1
    assert set(project.table("runs").query("arm == 'fixed'").lr) == {0.3}
    assert project.json("status", "spec")["finished"]


def test_a_setting_has_a_range_for_each_condition_and_guesses_come_first(project):
    text = """\
  space:
    optimizer: {choice: [adam, sgd, muon]}
    lr:
      - {log_uniform: [1e-4, 1e-3], when: {optimizer: adam}}
      - {uniform: [0.1, 0.2], when: {optimizer: sgd}}
      - {choice: [0.01, 0.02]}
    alpha: {uniform: [0, 1]}
  start: [{optimizer: adam, lr: 2e-4, alpha: 0.123456}, {lr: 0.15}]
"""
    drawn = samples(project, SEARCH + text)
    assert drawn[["optimizer", "lr"]][:2].values.tolist() == [["adam", 2e-4], ["sgd", 0.15]]
    assert drawn.alpha[0] == 0.123456 != drawn.alpha[1]
    lrs = drawn.set_index("optimizer").lr
    assert lrs[["adam"]].between(1e-4, 1e-3).all()
    assert lrs[["sgd"]].between(0.1, 0.2).all()
    assert set(lrs[["muon"]]) <= {0.01, 0.02}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("  space: {width: {int: [2, 9], step: 2}}", "width cannot reach 9 from 2 in steps of 2"),
        ("  space: {width: {int: [2, 8], step: 2, log: true}}", "width has both log and step"),
        ("  space: {warmup_updates: {int: [0, 8], log: true}}", "low end must be at least 1"),
        ("  space: {lr: {uniform: [1, 2], log: true}}", "lr has log, which is for an int range"),
        (
            "  space: {lr: {uniform: [1, 2], stepp: 1}}",
            'space.lr.stepp is not a key here. Did you mean "step"',
        ),
        ("  space: {lr: [{uniform: [1, 2]}, {choice: 3}]}", "lr[1] can apply where an earlier"),
        ("  space: {init_from: {choice: [null]}}", "init_from cannot be searched"),
        (
            "  start: {lr: 3}\n  space: {lr: {uniform: [1, 2]}}",
            "start.lr is 3, which is not within",
        ),
        ("  start: [{clip: 3}]\n  space: {lr: {uniform: [1, 2]}}", "start[0].clip is not searched"),
        (
            "  start: {patch_size: 3}\n  space: {patch_size: {int: [1, 4]}}\nevaluate: 4",
            "start cannot run",
        ),
        ("  start: {lr: 1}\n  space: {lr: {choice: 1, when: {width: 9}}}", "no sample can have"),
        ("  cost: flops\n  space: {lr: {choice: 1}}", 'search.cost is "flops"'),
        (
            "arms: {a: {lr: 1, space: {lr: {choice: 2}}}}",
            "arms.a.lr is also varied by arms.a.space",
        ),
    ],
)
def test_a_mistake_gets_its_line_and_cause(project, text, message):
    ran = project.cli("plan", project.tiny(SEARCH.replace("data: 5", "data: 8") + text))
    assert ran.status == 2
    assert "spec.yaml:7: " in ran.err
    assert message in ran.err


def test_a_space_needs_a_search_and_a_search_a_space(project):
    ran = project.cli("plan", project.tiny("arms: {a: {space: {lr: {choice: 1}}}}"))
    assert "spec.yaml:2: arms.a.space needs a `search` section" in ran.err
    assert "search.space is missing or empty" in project.cli("plan", project.tiny(SEARCH)).err


def test_a_narrow_range_is_not_rounded_to_its_ends(project):
    search = "space: {beta2: {uniform: [0.9999, 0.99999]}}, samples: 6, objective: {data: 5}"
    project.run(project.tiny(f"base: {{epochs: 1}}\nsearch: {{{search}}}"))
    drawn = project.table("samples").beta2
    assert (drawn.nunique(), drawn.between(0.9999, 0.99999).all()) == (6, True)


def test_thirty_settings_are_checked_in_a_few_combinations_that_have_every_pair():
    rows = combinations(counts := (2, 3, 3, 5, 2) * 6)
    assert len(rows) < 100
    for one, other in itertools.combinations(range(30), 2):
        assert len({(row[one], row[other]) for row in rows}) == counts[one] * counts[other]
