"""A job whose worker dies is retried."""

from dtsweep.jobs.backlog import Backlog, jobs_for
from dtsweep.launch.dispatcher import RETRIES, Dispatcher
from dtsweep.launch.store_writer import StoreWriter
from dtsweep.store.status import trials_of


def test_a_lost_job_goes_first_again_until_it_has_been_lost_too_often(project):
    cells = project.plan(project.tiny("seeds: 2")).sweep.cells
    jobs, started, events = jobs_for(trials_of(cells, project.store)), [], []
    source = Backlog(jobs, project.store, {})
    writer = StoreWriter(project.store, None, None)
    dispatcher = Dispatcher(source, writer, lambda: 1, started.append, lambda *a: events.append(a))
    for attempt in map(str, range(1 + RETRIES)):
        assert (dispatcher.start(attempt), dispatcher.start("no slot")) == (jobs[0], None)
        dispatcher.worker_died(attempt, "")
    ((job, event, ended),) = events
    assert (job, event.kind, ended) == (jobs[0], "failed", True)
    assert "died 4 times" in event.message
    assert (dispatcher.start("next"), started) == (jobs[1], jobs)
