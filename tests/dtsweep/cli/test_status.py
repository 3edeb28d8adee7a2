"""What `dtsweep status` says of a sweep that is under way."""

import re
import zipfile
from unittest import mock

from tests.dtsweep.made_up import made_up, record
from tests.project import SEARCH


def test_it_has_each_trials_metrics_and_watches_until_the_end(project):
    report = made_up(project, "base: {epochs: 8}\nseeds: 2", lambda s: "partial" if s.seed else [1])
    for run in project.store.runs():
        zipfile.ZipFile(run.checkpoint, "w").close()
    trial = project.json("status", "spec")["trials"][1]
    assert (trial["loss"], trial["val_accuracy"], trial["seconds_left"]) == (2, 0.5, 50)

    def finish(seconds):
        record(project.store, report.sweeps[0].sweep.cells[0], 1, [1])

    with mock.patch("dtsweep.cli.status.time.sleep", finish):
        ran = project.cli("status", "spec", "--watch")
    assert re.search(r"seed 1 +partial +3 of 8 +2 +50.0% +50 s", ran.out)
    assert re.findall("spec: (.*)", ran.out) == ["1 partial, 1 complete", "2 complete"]


def test_it_counts_the_samples_still_to_come(project):
    project.halt = lambda job, event: "#2" in job.label
    project.run(project.tiny(SEARCH))
    assert "and 5 samples still to come" in project.cli("status", "spec").out
