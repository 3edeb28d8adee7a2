"""Every kind of figure, drawn from real runs and saved."""

import re
from xml.etree import ElementTree

from tests.dtsweep.made_up import made_up
from tests.project import SEARCH

GRID = """
grid: {alpha: [0, 0.5, 1], width: [4, 6, 8]}
probes:
  - {kind: alignment, iterations: 3, examples: 4}
  - {kind: bit_flip, iterations: 4, examples: 4}
  - {kind: perturb, iterations: 4, examples: 4}
  - {kind: convergence, iterations: 3, examples: 4}
"""
HALTING = """
base: {epochs: 1}
arms:
  fixed: {}
  ACT: {halting: act, grid: {tau: [0.1, 0.01]}}
  parity: {problem: parity, halting: act, evaluate: 4}
evaluate: [{data: 4, examples: 8}, {data: 6, examples: 8}]
"""
KINDS = """
alignment bit-flip zeroed-state convergence curves the-effect-of final-accuracy-by-pairs
training-by-epoch error-and-steps-against-tau steps-and-error-against-difficulty what-the-steps-buy
accuracy-against-flops main-effects-and-interactions
steps-and-error-against-size the-progress-of-the-search each-parameter
the-papers-filter accuracy-against-size iterations-needed every-sample
accuracy-by-size-and-iterations
"""


def test_every_kind_of_figure_is_drawn_and_saved(project):
    for name, text in {"grid": GRID, "halting": HALTING, "search": SEARCH}.items():
        assert project.run(project.tiny(text, name), figures=True).status == 0
    made_up(
        project,
        "seeds: 2\nbase: {lr: 0.5}",
        lambda s: [0, s.seed],
        lambda s: s.seed,
        evaluate=[5, 9],
    )
    project.cli("report", "spec")

    figures = list(project.root.glob("reports/*/*.svg"))
    assert {re.match("|".join(KINDS.split()), file.name)[0] for file in figures} == {*KINDS.split()}
    for file in figures:
        assert len(ElementTree.parse(file).findall(".//{*}path")) > 5
        assert file.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
