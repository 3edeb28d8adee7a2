"""Running jobs through Ray Tune. Import this only once `cluster.connected` has prepared Ray.

Tune places the trials, reuses their processes and notices when one is lost. It holds no state
that matters: what to run comes from a `JobSource`, and where to resume from the store.
"""

import logging
import socket
import warnings
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial as RayTrial

from dtsweep.jobs import Event, Job, WorkerSetup
from dtsweep.launch.cluster import Cluster, node_name
from dtsweep.launch.dispatcher import Dispatcher
from dtsweep.launch.shipping import install
from dtsweep.launch.stopping import Stop
from dtsweep.store.records import Resources


class JobTrainable(tune.Trainable):
    """Runs a job for Tune, one event in each of Tune's steps."""

    _events: Generator[Event, None, None] | None = None

    def step(self) -> dict[str, Any]:
        self._events = self._events or self._begin(**self.config)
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
    def _begin(job: Job, setup: WorkerSetup, embedded: bool) -> Generator[Event, None, None]:
        from dtsweep.launch.worker import Worker, work  # The driver has no use for torch.

        install(setup.sources, setup.classes)
        node = node_name(socket.gethostname(), ray.get_runtime_context().get_node_id(), embedded)
        gpus = tuple(map(str, ray.get_gpu_ids()))
        return work(job, Worker(setup, node, job.resources.threads, gpus))


class _Hook:
    """Tune pickles its searcher, stopper and callbacks for a restore that we never ask for."""

    def __init__(self, dispatcher: Dispatcher, stop: Stop, **shared: object) -> None:
        super().__init__()
        self.dispatcher, self.stop, self.shared = dispatcher, stop, shared

    def __getstate__(self) -> dict[str, Any]:
        return {}

    def __deepcopy__(self, memo: dict[int, Any]) -> "_Hook":
        return self


class _Searcher(_Hook, tune.search.Searcher):
    metric, mode = "done", "max"  # Tune insists on them.

    def suggest(self, trial_id: str) -> Any:
        if job := self.dispatcher.start(trial_id):
            return {"job": job, **self.shared}
        return self.FINISHED if self.dispatcher.finished else None

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        pass

    def save(self, checkpoint_path: str) -> None:
        pass


class _Stopper(_Hook, tune.Stopper):
    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return not self.dispatcher.hear(trial_id, result["event"])

    def stop_all(self) -> bool:
        return bool(self.stop)


class _Crashes(_Hook, tune.Callback):
    def on_trial_error(
        self, iteration: int, trials: list[RayTrial], trial: RayTrial, **info: Any
    ) -> None:
        self.dispatcher.lost(trial.trial_id, str(trial.get_error() or ""))


@dataclass(frozen=True)
class RayWorkers:
    cluster: Cluster
    shapes: dict[Resources, tuple[float, float]]
    """The CPUs and GPUs that each arm's resources come to."""

    def slots(self) -> int:
        nodes = self.cluster.nodes()
        return sum(node.slots(*shape) for node in nodes for shape in set(self.shapes.values()))

    def run(self, dispatcher: Dispatcher, setup: WorkerSetup, stop: Stop) -> None:
        """Run the dispatcher's jobs until there are no more, or until `stop`."""
        shapes = self.shapes

        def resources(config: dict[str, Any]) -> tune.PlacementGroupFactory:
            cpu, gpu = shapes[config["job"].resources]
            return tune.PlacementGroupFactory([{"CPU": cpu, "GPU": gpu}])

        searcher = _Searcher(dispatcher, stop, setup=setup, embedded=self.cluster.embedded)
        tuner = tune.Tuner(
            tune.with_resources(JobTrainable, resources),
            tune_config=tune.TuneConfig(
                search_alg=searcher,
                num_samples=-1,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                storage_path=str(self.cluster.scratch / "tune"),
                stop=_Stopper(dispatcher, stop),
                callbacks=[_Crashes(dispatcher, stop)],
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                verbose=0,
            ),
        )
        logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
        with warnings.catch_warnings(action="ignore"):
            tuner.fit()
