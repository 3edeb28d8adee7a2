"""Dividing a test's examples among threads, each of which runs a copy of the net.

torch would divide each operation instead, and a narrow net's operations are too short for that.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager
from threading import Event
from typing import TypeVar

import torch

from dtcore.config import Settings
from dtcore.data import Examples, divided
from dtcore.devices.batch_size import STATE_SIZE, numbers_in_a_state
from dtcore.kernels.plain_modules import is_plain
from dtcore.networks import Network
from dtcore.networks.overriding import is_overridden
from dtcore.plugins.classes import is_built_in

MOST_THREADS = 4
"""More would wait for Python's global lock. torch's own threads use any further cores."""
Result = TypeVar("Result")


def shares_of(examples: Examples, network: Network, settings: Settings) -> list[Examples]:
    """Return each thread's examples. A user's code is never run in several threads."""
    is_ours = (
        is_built_in(type(network)) and is_built_in(type(examples.problem)) and not settings.code
    )
    is_unchanged = not is_overridden(network) and all(
        is_plain(module, type(module)) for module in network.modules()
    )
    numbers, fitting = numbers_in_a_state(examples, settings), STATE_SIZE["cpu"]
    if not (is_ours and is_unchanged) or numbers > 4 * fitting:  # Large ones take too much memory.
        return [examples]
    worth_a_thread = min(len(examples), 2 * len(examples) * numbers // fitting)
    count = max(1, min(torch.get_num_threads(), MOST_THREADS, worth_a_thread))
    return [examples[rows.start : rows.stop] for rows in divided(range(len(examples)), count)]


def with_same_weights(network: Network) -> Network:
    """Copy the net's modules, and share its tensors."""
    return copy.deepcopy(network, {id(t): t for t in (*network.parameters(), *network.buffers())})


def in_threads(tasks: Sequence[Callable[[], Result]], cancelled: Event) -> list[Result]:
    """Do each task in a thread, without gradient. An error or Ctrl-C sets `cancelled`."""
    if len(tasks) == 1:
        return [tasks[0]()]
    with _thread_pool(len(tasks)) as pool:
        try:
            futures = [pool.submit(torch.no_grad()(task)) for task in tasks]
            for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                future.result()  # The first error, and not that of a task which it cancels.
            return [future.result() for future in futures]
        except BaseException:
            cancelled.set()
            raise


@contextmanager
def _thread_pool(count: int) -> Iterator[ThreadPoolExecutor]:
    cores = torch.get_num_threads()
    try:
        with ThreadPoolExecutor(count, "test", torch.set_num_threads, (cores // count,)) as pool:
            yield pool
    finally:
        torch.set_num_threads(cores)  # Setting it in one thread changes every later thread's.
