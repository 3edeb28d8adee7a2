"""Running jobs through Ray Tune. Import this only once `cluster.connected` has prepared Ray.

Tune places the trials, reuses their processes and notices when one is lost. It holds no state
that matters: what to run comes from a `JobSource`, and where to resume from the `Keeper`.
"""

import functools
import logging
import socket
import warnings
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial as RayTrial

from dtcore.problems.base import Rows
from dtsweep.collecting import seldom_collected
from dtsweep.jobs.messages import Event, Job, SharedRows, Stored, WorkerSetup
from dtsweep.launch.dispatcher import Dispatcher
from dtsweep.launch.gpu_shares import filling_shares, next_share
from dtsweep.launch.nodes import Cluster, Shape, node_name
from dtsweep.launch.stop import Stop
from dtsweep.store.records import Resources
from dtsweep.user_code.send_to_worker import admit

Events = Generator[Event, Stored | None, None]
DATA_SETS_KEPT = 64


class JobTrainable(tune.Trainable):
    """Runs a job for Tune, one event in each of Tune's steps."""

    _events: Events | None = None
    _answer: Stored | None = None
    _spoiled = False

    def step(self) -> dict[str, Any]:
        if self._spoiled:  # Tune reuses any process but one whose trial has raised.
            raise RuntimeError("This worker's process must be replaced.")
        self._events = self._events or self._begin(**self.config)
        answer, self._answer = self._answer, None
        event = self._events.send(answer)
        self._spoiled = event.spoiled
        return {"event": event}

    def receive(self, answer: Stored) -> None:
        self._answer = answer

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.cleanup()
        return True

    def cleanup(self) -> None:
        if self._events:
            self._events.close()
        self._events = self._answer = None

    @staticmethod
    def _begin(job: Job, setup: WorkerSetup, embedded: bool, bundle: object) -> Events:
        with seldom_collected():
            from dtsweep.launch.machine import Worker
            from dtsweep.launch.no_compiler import put_off_the_compiler
            from dtsweep.launch.worker import work

        if not setup.code:
            put_off_the_compiler()
        node = node_name(socket.gethostname(), ray.get_runtime_context().get_node_id(), embedded)
        gpus = tuple(map(str, ray.get_gpu_ids()))
        return work(
            job,
            Worker(setup, node, job.resources.threads, gpus, functools.partial(admit, setup.code)),
        )


@functools.lru_cache(DATA_SETS_KEPT)
def _pinned(reference: "ray.ObjectRef[Rows]") -> Rows:
    """A node's workers map one copy of the rows, which stays there while any of them holds it."""
    return ray.get(reference)


def _fetch(reference: "ray.ObjectRef[Rows]") -> Rows:
    return _pinned(reference)


class _Hook:
    """Tune pickles its searcher, stopper and callbacks for a restore that we never ask for."""

    def __init__(self, dispatcher: Dispatcher, stop: Stop) -> None:
        super().__init__()
        self.dispatcher, self.stop = dispatcher, stop

    def __getstate__(self) -> dict[str, Any]:
        return {}

    def __deepcopy__(self, memo: dict[int, Any]) -> "_Hook":
        return self


class _Searcher(_Hook, tune.search.Searcher):
    metric, mode = "done", "max"  # Tune insists on them.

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
    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        event = result.pop("event")  # Tune would keep every trial's last one for good.
        return not self.dispatcher.hear(trial_id, event) and not event.spoiled

    def stop_all(self) -> bool:
        return bool(self.stop)


class _Callback(_Hook, tune.Callback):
    def on_trial_result(
        self,
        iteration: int,
        trials: list[RayTrial],
        trial: RayTrial,
        result: dict[str, Any],
        **info: Any,
    ) -> None:
        """An actor takes calls in order, so the answer arrives before Tune's next step."""
        if answer := self.dispatcher.answers.pop(trial.trial_id, None):
            actor: Any = trial.temporary_state.ray_actor
            actor.receive.remote(answer)

    def on_trial_error(
        self, iteration: int, trials: list[RayTrial], trial: RayTrial, **info: Any
    ) -> None:
        self.dispatcher.lost(trial.trial_id, str(trial.get_error() or ""))


@dataclass(frozen=True)
class RayWorkers:
    cluster: Cluster
    shapes: dict[Resources, Shape]
    """What each arm's resources come to."""
    may_spread: bool
    """Whether trials may ask for more of a card than they need, which others could be using."""

    def slots(self) -> int:
        nodes = self.cluster.nodes()
        return sum(node.slots(shape) for node in nodes for shape in set(self.shapes.values()))

    def _cards(self) -> int:
        """Those to spread over. A card is of no use without the CPUs for a trial."""
        nodes, shapes = self.cluster.nodes() if self.may_spread else [], self.shapes.values()
        return sum(min(int(node.gpus), max(map(node.slots, shapes))) for node in nodes)

    def ask_for(self, trials: int) -> None:
        """Have a cluster that autoscales grow to hold this many of the largest trials."""
        self.cluster.ask_for([max(self.shapes.values(), key=lambda s: (s.gpu, s.cpu))] * trials)

    def share(self, rows: Rows) -> SharedRows:
        return functools.partial(_fetch, ray.put(rows))

    def run(self, dispatcher: Dispatcher, setup: WorkerSetup, stop: Stop) -> None:
        """Run the dispatcher's jobs until there are no more, or until `stop`."""
        filling = filling_shares(min(dispatcher.slots, dispatcher.source.at_once), self._cards())
        shares: dict[str, float] = {}

        def config_of(trial_id: str, job: Job) -> dict[str, Any]:
            shape = self.shapes[job.resources]
            taken = (shares[each] for each in dispatcher.running if each in shares)
            shares[trial_id] = next_share(shape.gpu, filling, taken)
            given = {"job": job, "setup": setup, "embedded": self.cluster.embedded}
            return given | {"bundle": shape._replace(gpu=shares[trial_id]).bundle}

        def resources(config: dict[str, Any]) -> tune.PlacementGroupFactory:
            return tune.PlacementGroupFactory([config["bundle"]])

        searcher = _Searcher(dispatcher, stop, config_of)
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
                callbacks=[_Callback(dispatcher, stop)],
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                verbose=0,
            ),
        )
        logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
        with warnings.catch_warnings(action="ignore"):
            tuner.fit()
