"""Running jobs through Ray Tune. Import this only once `cluster.connected` has prepared Ray.

Tune places the trials, reuses their processes and notices when one is lost. It holds no state
that matters: what to run comes from a `JobSource`, and where to resume from the store.
"""

import logging
import socket
import time
import warnings
from collections import Counter, deque
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial as RayTrial

from dtcore.sources import Sources
from dtsweep.cluster import Cluster, node_name
from dtsweep.errors import LESS_MEMORY
from dtsweep.folders import Folders
from dtsweep.jobs import Event, Job, JobSource
from dtsweep.records import Resources
from dtsweep.shipping import install
from dtsweep.stopping import Stop

RETRIES = 3
"""For a trial whose process or node died. One that raised an error is not retried."""
RECOUNT_SECONDS = 5

log = logging.getLogger(__name__)
Shapes = dict[Resources, tuple[float, float]]


@dataclass(frozen=True, repr=False)
class Site:
    """What every worker is told besides its job."""

    folders: Folders
    embedded: bool
    commit: str | None
    sources: Sources
    classes: tuple[str, ...]


class JobTrainable(tune.Trainable):
    """Each of Tune's steps is one event of a job."""

    _events: Generator[Event, None, None] | None = None

    def step(self) -> dict[str, Any]:
        self._events = self._events or self._begin(self.config["job"], self.config["site"])
        event = next(self._events)
        return {"event": event, "done": event.is_last}

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.cleanup()
        return True

    def cleanup(self) -> None:
        if self._events:
            self._events.close()
        self._events = None

    @staticmethod
    def _begin(job: Job, site: Site) -> Generator[Event, None, None]:
        from dtsweep.trial import Worker, work  # The driver has no use for torch.

        install(site.sources, site.classes)
        node_id = ray.get_runtime_context().get_node_id()
        worker = Worker(
            results=site.folders.results,
            data=site.folders.data,
            node=node_name(socket.gethostname(), node_id, site.embedded),
            threads=job.resources.threads,
            gpus=tuple(map(str, ray.get_gpu_ids())),
            commit=site.commit,
        )
        return work(job, worker)


class _Dispatcher:
    """Hands out a job only when a slot is free, so that a search knows all that it can by then."""

    def __init__(
        self,
        source: JobSource,
        count_slots: Callable[[], int],
        on_start: Callable[[Job], None],
        on_event: Callable[[Job, Event, bool], None],
    ) -> None:
        self.source, self.count_slots = source, count_slots
        self.on_start, self.on_event = on_start, on_event
        self.running: dict[str, Job] = {}
        self.again: deque[Job] = deque()
        self.losses: Counter[Job] = Counter()
        self.slots, self.counted_at = count_slots(), time.monotonic()

    def start(self, trial_id: str) -> Job | None:
        if time.monotonic() - self.counted_at > RECOUNT_SECONDS:  # Nodes come and go.
            self.slots, self.counted_at = self.count_slots(), time.monotonic()
            if not self.slots:
                log.warning("No node is left that can hold a trial. Waiting for one to join.")
        if len(self.running) >= max(1, self.slots):
            return None
        if self.again:
            self.running[trial_id] = self.again.popleft()
        elif job := self.source.take():
            self.on_start(job)
            self.running[trial_id] = job
        return self.running.get(trial_id)

    @property
    def finished(self) -> bool:
        return self.source.exhausted and not self.running and not self.again

    def lost(self, trial_id: str, trace: str) -> None:
        """Tune's own retries leave out a trial whose node died while it was starting."""
        if (job := self.running.get(trial_id)) is None:
            return
        self.losses[job] += 1
        if self.losses[job] <= RETRIES:
            self.again.append(self.running.pop(trial_id))
            return
        message = f"Its process or node died {RETRIES + 1} times. Is it out of memory? "
        message += LESS_MEMORY
        if "RayTaskError" in trace:
            message = trace.strip().splitlines()[-1]
        self.hear(trial_id, Event(kind="failed", message=message, traceback=trace))

    def hear(self, trial_id: str, event: Event) -> bool:
        """Whether the trial goes on."""
        if (job := self.running.get(trial_id)) is None:
            return False
        goes_on = self.source.hear(job, event) and not event.is_last
        self.on_event(job, event, not goes_on)
        if not goes_on:
            del self.running[trial_id]
        return goes_on


class _Hook:
    """Tune pickles its searcher, stopper and callbacks for a restore that we never ask for."""

    dispatcher: _Dispatcher

    def __getstate__(self) -> dict[str, Any]:
        return {}

    def __deepcopy__(self, memo: dict[int, Any]) -> "_Hook":
        return self


class _Searcher(_Hook, tune.search.Searcher):
    def __init__(self, dispatcher: _Dispatcher, site: Site) -> None:
        super().__init__(metric="done", mode="max")
        self.dispatcher, self.site = dispatcher, site

    def suggest(self, trial_id: str) -> Any:
        if job := self.dispatcher.start(trial_id):
            return {"job": job, "site": self.site}
        return self.FINISHED if self.dispatcher.finished else None

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        pass

    def save(self, checkpoint_path: str) -> None:
        pass


class _Stopper(_Hook, tune.Stopper):
    def __init__(self, dispatcher: _Dispatcher, stop: Stop) -> None:
        self.dispatcher, self.stop = dispatcher, stop

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return not self.dispatcher.hear(trial_id, result["event"])

    def stop_all(self) -> bool:
        return bool(self.stop)


class _Crashes(_Hook, tune.Callback):
    def __init__(self, dispatcher: _Dispatcher) -> None:
        self.dispatcher = dispatcher

    def on_trial_error(
        self, iteration: int, trials: list[RayTrial], trial: RayTrial, **info: Any
    ) -> None:
        self.dispatcher.lost(trial.trial_id, str(trial.get_error() or ""))


def run_jobs(
    source: JobSource,
    cluster: Cluster,
    shapes: Shapes,
    site: Site,
    stop: Stop,
    on_start: Callable[[Job], None],
    on_event: Callable[[Job, Event, bool], None],
) -> None:
    """Until the source is exhausted, or `stop`. `on_event` is also told whether the job ended."""

    def count_slots() -> int:
        nodes = cluster.nodes()
        each = [sum(node.slots(*shape) for node in nodes) for shape in set(shapes.values())]
        return sum(each)

    def resources(config: dict[str, Any]) -> tune.PlacementGroupFactory:
        cpu, gpu = shapes[config["job"].resources]
        return tune.PlacementGroupFactory([{"CPU": cpu, "GPU": gpu}])

    dispatcher = _Dispatcher(source, count_slots, on_start, on_event)
    tuner = tune.Tuner(
        tune.with_resources(JobTrainable, resources),
        tune_config=tune.TuneConfig(
            search_alg=_Searcher(dispatcher, site),
            num_samples=-1,
            reuse_actors=True,
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            storage_path=str(cluster.scratch / "tune"),
            stop=_Stopper(dispatcher, stop),
            callbacks=[_Crashes(dispatcher)],
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            verbose=0,
        ),
    )
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    with warnings.catch_warnings(action="ignore"):
        tuner.fit()
