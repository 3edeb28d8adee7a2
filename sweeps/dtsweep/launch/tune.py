"""Running jobs as Ray Tune trials. Import this only after `cluster.connected` has set up Ray.

Tune places the trials, reuses their processes and notices when one dies. It holds no state that
matters: its searcher, stopper and callback only pass messages to and from the `Dispatcher`.
"""

import functools
import logging
import os
import socket
import warnings
from collections.abc import Callable, Generator, Iterable
from typing import Any, Self

import ray
from ray import tune
from ray.autoscaler.sdk import request_resources
from ray.tune.experiment import Trial as RayTrial

from dtcore.problems.base import Rows
from dtsweep.jobs.messages import Event, Job, SharedRows, StoredRun, WorkerSetup
from dtsweep.launch import ray_internals
from dtsweep.launch.dispatcher import Dispatcher
from dtsweep.launch.gpu_shares import even_shares, next_share
from dtsweep.launch.nodes import Cluster, node_name
from dtsweep.launch.stop import Stop
from dtsweep.store.sweep_records import Resources
from dtsweep.user_code.send_to_worker import import_user_code

Events = Generator[Event, StoredRun | None, None]
CACHED_DATA_SETS = 64


class JobTrainable(tune.Trainable):
    """Runs a job in a worker's process. Each of Tune's steps advances it by one event."""

    _events: Events | None = None
    _answer: StoredRun | None = None
    _must_be_replaced = False

    def step(self) -> dict[str, Any]:
        if self._must_be_replaced:  # Tune reuses a process unless its trial raises.
            raise RuntimeError("This worker's process must be replaced.")
        self._events = self._events or self._start_job(**self.config)
        answer, self._answer = self._answer, None
        event = self._events.send(answer)
        self._must_be_replaced = event.needs_new_process
        return {"event": event}

    def receive(self, answer: StoredRun) -> None:
        self._answer = answer

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.cleanup()
        return True

    def cleanup(self) -> None:
        if self._events:
            self._events.close()
        self._events = self._answer = None

    @staticmethod
    def _start_job(job: Job, setup: WorkerSetup, embedded: bool, bundle: object) -> Events:
        from dtsweep.launch.machine import Worker
        from dtsweep.launch.worker import work

        node = node_name(socket.gethostname(), ray.get_runtime_context().get_node_id(), embedded)
        gpus = tuple(map(str, ray.get_gpu_ids()))
        if not gpus:  # Otherwise torch's optimizers would take memory on the first GPU.
            os.environ.update(CUDA_VISIBLE_DEVICES="", HIP_VISIBLE_DEVICES="")
        import_code = functools.partial(import_user_code, setup.code)
        return work(job, Worker(setup, node, job.resources.threads, gpus, import_code))


@functools.lru_cache(CACHED_DATA_SETS)
def _fetch_rows(reference: "ray.ObjectRef[Rows]") -> Rows:
    """A node's workers share one copy of the rows, which stays while any of them holds it."""
    return ray.get(reference)


class _Hook:
    """Opts out when Tune copies and pickles its hooks, for a restore that we never ask for."""

    def __init__(self, dispatcher: Dispatcher, stop: Stop) -> None:
        super().__init__()
        self.dispatcher, self.stop = dispatcher, stop

    def __getstate__(self) -> dict[str, Any]:
        return {}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


class _Searcher(_Hook, tune.search.Searcher):
    """Gives each new trial the dispatcher's next job."""

    metric, mode = "done", "max"  # Tune requires both.

    def __init__(self, dispatcher: Dispatcher, stop: Stop, config_of: Callable[..., Any]) -> None:
        super().__init__(dispatcher, stop)
        self.config_of = config_of

    def suggest(self, trial_id: str) -> Any:
        if job := self.dispatcher.start(trial_id):
            return self.config_of(trial_id, job)
        return self.FINISHED if self.dispatcher.finished else None

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        pass

    def save(self, checkpoint_path: str) -> None:
        pass


class _Stopper(_Hook, tune.Stopper):
    """Passes each event to the dispatcher, which decides whether the trial continues."""

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        event = result.pop("event")  # Or Tune would hold every trial's last event in memory.
        continues = self.dispatcher.handle_event(trial_id, event)
        return (
            not continues and not event.needs_new_process
        )  # A broken worker needs a step to raise in.

    def stop_all(self) -> bool:
        return bool(self.stop)


class _Callback(_Hook, tune.Callback):
    def on_trial_result(
        self, iteration: int, trials: list[RayTrial], trial: RayTrial, result: Any, **info: Any
    ) -> None:
        """Send the answer. An actor takes calls in order, so it arrives before the next step."""
        if answer := self.dispatcher.answers.pop(trial.trial_id, None):
            ray_internals.actor_of(trial).receive.remote(answer)

    def on_trial_error(
        self, iteration: int, trials: list[RayTrial], trial: RayTrial, **info: Any
    ) -> None:
        self.dispatcher.worker_died(trial.trial_id, str(trial.get_error() or ""))


class RayWorkers:
    """The workers of a cluster, which is first checked against the resources that jobs need."""

    def __init__(self, cluster: Cluster, resources: Iterable[Resources]) -> None:
        self.cluster = cluster
        self.demands = {request: cluster.demand(request) for request in set(resources)}
        cluster.check(self.demands.values())
        self.may_spread = cluster.all_gpus_are_free() and not cluster.can_grow
        """Whether trials may take more of a GPU than they need, because nobody else wants it."""

    def slots(self) -> int:
        demands = set(self.demands.values())
        return sum(node.slots(demand) for node in self.cluster.nodes() for demand in demands)

    def _gpus_to_fill(self) -> int:
        """Count the GPUs to spread trials over. A GPU is of no use without CPUs for a trial."""
        nodes = self.cluster.nodes() if self.may_spread else []
        demands = self.demands.values()
        return sum(min(int(node.gpus), max(map(node.slots, demands))) for node in nodes)

    def request_room(self, trials: int) -> None:
        """Ask an autoscaler for room for this many of the largest trials, replacing any request."""
        cpu, gpu = max(self.demands.values(), key=lambda demand: (demand.gpu, demand.cpu))
        request_resources(bundles=[{"CPU": cpu, "GPU": gpu} if gpu else {"CPU": cpu}] * trials)

    def share(self, rows: Rows) -> SharedRows:
        return functools.partial(_fetch_rows, ray.put(rows))

    def run(self, dispatcher: Dispatcher, setup: WorkerSetup, stop: Stop) -> None:
        """Run the dispatcher's jobs until there are no more, or until `stop`."""
        shares = even_shares(min(dispatcher.slots, dispatcher.source.at_once), self._gpus_to_fill())
        share_of: dict[str, float] = {}

        def config_of(trial_id: str, job: Job) -> dict[str, Any]:
            demand = self.demands[job.resources]
            taken = (share_of[other] for other in dispatcher.running if other in share_of)
            share_of[trial_id] = next_share(demand.gpu, shares, taken)
            bundle = {"CPU": demand.cpu, "GPU": share_of[trial_id]}
            return {"job": job, "setup": setup, "embedded": self.cluster.embedded, "bundle": bundle}

        def resources(config: dict[str, Any]) -> tune.PlacementGroupFactory:
            return tune.PlacementGroupFactory([config["bundle"]])

        tuner = tune.Tuner(
            tune.with_resources(JobTrainable, resources),
            tune_config=tune.TuneConfig(
                search_alg=_Searcher(dispatcher, stop, config_of),
                num_samples=-1,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                storage_path=str(self.cluster.scratch / "tune"),
                stop=_Stopper(dispatcher, stop),
                callbacks=[_Callback(dispatcher, stop)],
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                verbose=0,
            ),
        )
        logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
        with warnings.catch_warnings(action="ignore"):
            tuner.fit()
