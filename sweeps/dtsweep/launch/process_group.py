"""Running one task in several child processes, which act together as `Workers`.

The parent only listens. If a child ends early, the parent kills the rest, and if the parent is
killed, the children see their standard input close and exit. So none is ever left behind.
"""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import torch

from dtcore.devices import fast_paths
from dtcore.devices.fast_paths import SlowPathWarning
from dtcore.plugins.classes import USER_ERRORS
from dtcore.train.fallbacks import ExecutionError
from dtcore.train.workers import Workers
from dtsweep.launch.failures import error_message
from dtsweep.text.captured_output import captured
from dtsweep.text.errors import UserError

Item = TypeVar("Item")

LAST_WORDS_SECONDS = 1
"""When one child fails, the others do too. This long is spent finding out which was first."""


class WorkerLostError(Exception):
    """A child was killed, or crashed."""


class _Report(NamedTuple):
    """What a child sends for each item, and at its end."""

    item: Any = None
    printed: Sequence[str] = ()
    slow_paths: Sequence[str] = ()
    error: Exception | None = None
    is_last: bool = False


def in_processes(
    task: Callable[[Workers], Iterator[Item]], count: int, device: torch.device
) -> Generator[Item, None, None]:
    """Yield the first child's items, and repeat here what it prints and warns of."""
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="dts-workers-"))
        children = [_start_child(stack) for _ in range(count)]
        for rank, child in enumerate(children):
            place = rank, count, Path(folder, "meeting"), device
            with suppress(ConnectionError):  # Its loss is noticed below.
                child.send_bytes(pickle.dumps((task, place, fast_paths.switched_off)))
        while children:
            ready: list[Any] = wait(children)
            child = ready[0]
            report = _receive(child)
            for line in report.printed:
                print(line)
            for message in report.slow_paths:
                fast_paths.warn(message)
            if report.error:
                raise _first_cause(report.error, [c for c in children if c is not child])
            if report.is_last:
                children.remove(child)
            else:
                yield report.item


def _start_child(stack: ExitStack) -> "Connection[Any, Any]":
    ours, theirs = Pipe()
    with theirs:
        command = [sys.executable, "-P", "-m", __name__, str(theirs.fileno())]
        child = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[theirs.fileno()])
    stack.enter_context(child)
    stack.callback(child.kill)
    return stack.enter_context(ours)


def _receive(child: "Connection[Any, Any]") -> _Report:
    try:
        return _Report(*pickle.loads(child.recv_bytes()))
    except (EOFError, OSError):
        raise WorkerLostError from None


def _first_cause(error: Exception, others: "list[Connection[Any, Any]]") -> Exception:
    """A child that has failed waits to be killed, so only a lost one makes the others fail."""
    ready: list[Any] = wait(others, LAST_WORDS_SECONDS) if others else []
    for child in ready:
        _receive(child)
    return error


def _serve(parent: "Connection[Any, Any]") -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C does.
    watcher = threading.Thread(target=_exit_with_parent, daemon=True)
    watcher.start()
    task, (rank, count, meeting, device), switched_off = pickle.loads(parent.recv_bytes())

    def items() -> Iterator[Any]:
        if device.type == "cuda":
            torch.cuda.set_device(rank)
        yield from task(Workers.join(rank, count, meeting, device))

    with fast_paths.without(*switched_off):
        for report in _reports(items()):
            if rank == 0 or report.is_last:
                parent.send_bytes(pickle.dumps(tuple(report)))
    watcher.join()


def _reports(items: Iterator[Any]) -> Iterator[_Report]:
    report = _Report()
    while not report.is_last:
        with captured() as printed, warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("default", SlowPathWarning)
            try:
                report = _Report(next(items))
            except StopIteration:
                report = _Report(is_last=True)
            except USER_ERRORS as error:  # A user's own error may not survive pickling.
                kind = type(error) if isinstance(error, ExecutionError) else UserError
                portable = kind(str(error) if kind is not UserError else error_message(error))
                portable.add_note(traceback.format_exc())
                report = _Report(error=portable, is_last=True)
        slow_paths = [str(w.message) for w in caught if w.category is SlowPathWarning]
        others = [
            f"{w.category.__name__}: {w.message}"
            for w in caught
            if w.category is not SlowPathWarning
        ]
        yield report._replace(printed=[*printed, *others], slow_paths=slow_paths)


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
