"""The commands for working on several machines, and their options."""

import shlex
import signal
import sys
from typing import Annotated

import typer

from dtsweep.cli.options import (
    AddressOption,
    HoursOption,
    JsonOption,
    LoggerName,
    LogOption,
    NameOption,
    OnlyOption,
    ParallelOption,
    SetOption,
    SpecArgument,
    with_folders,
)
from dtsweep.launch.stop import Interrupted, Stop
from dtsweep.store.folders import Folders
from dtsweep.text.errors import UserError
from dtsweep.text.terminal import out, print_plain, short

cluster_app = typer.Typer()


@cluster_app.command()
@with_folders
def slurm(
    folders: Folders,
    spec: SpecArgument,
    options: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- SBATCH_OPTIONS...]", help="As in -- --nodes=2 --time=12:00:00"),
    ] = None,
    sets: SetOption = None,
    name: NameOption = None,
    only: OnlyOption = None,
    parallel: ParallelOption = None,
    max_hours: HoursOption = None,
    log: LogOption = None,
    only_print: Annotated[bool, typer.Option("--print", help="Only print the script.")] = False,
) -> None:
    """Run a spec as a Slurm job, which queues itself again until the sweep is finished."""
    from dtsweep.analysis.more_seeds import at_next_look
    from dtsweep.launch.driver import Placement, check_ready
    from dtsweep.launch.slurm import script
    from dtsweep.plan.make_plan import plan_for
    from dtsweep.store.store import Store

    if options and "--" not in sys.argv:
        raise UserError(f"{options[0]}: give one spec, and put sbatch's options after `--`.")
    if not only_print:
        script.require_sbatch()
    Stop(max_hours), Placement(None, parallel)  # What the job would refuse is refused now.
    plan = plan_for(spec, sets or [], name, only or [], folders)
    check_ready(plan, folders)

    sweep, store = plan.sweep.name, Store(folders.results)
    flags = _run_flags(folders, spec, sets, name, only, parallel, log)
    flags += [f"--max-hours={max_hours}"] * (max_hours is not None)
    text = script.batch_script(sweep, folder := store.sweep_folder(sweep), flags, options or [])
    if only_print:
        print_plain(text)
        return
    with store.driving(sweep):
        job = script.submit(text, folder, options or [])
        if sweep not in store.sweep_names():  # So that it can be watched while it is queued.
            start = plan.first_seeds
            store.save_sweep(at_next_look(plan.sweep, start, store) if start else plan.sweep)
    out.print(f"Queued job {job}. It queues itself again until the sweep is finished.")
    out.print(f"  Log:    {short(folder / script.LOG.replace('%j', job))}")
    out.print(f"  Watch:  dtsweep status {shlex.quote(sweep)}{folders.flags()}")
    out.print(f"  Cancel: scancel {job}")


@cluster_app.command(hidden=True)
@with_folders
def slurm_job(
    folders: Folders,
    spec: SpecArgument,
    sets: SetOption = None,
    name: NameOption = None,
    only: OnlyOption = None,
    parallel: ParallelOption = None,
    max_hours: HoursOption = None,
    log: LogOption = None,
) -> None:
    """What the batch script of `dtsweep slurm` runs."""
    stop = Stop(max_hours)
    stop.listen()
    try:
        from dtsweep.launch.slurm.batch import run_job
        from dtsweep.plan.make_plan import plan_for
        from dtsweep.store.store import Store

        plan = plan_for(spec, sets or [], name, only or [], folders)
        flags = _run_flags(folders, spec, sets, name, only, parallel, log)
        raise typer.Exit(run_job(plan, Store(folders.results), flags, stop))
    except Interrupted:
        raise typer.Exit(128 + signal.SIGTERM) from None
    finally:
        stop.end()


def _run_flags(
    folders: Folders,
    spec: str,
    sets: list[str] | None,
    name: str | None,
    only: list[str] | None,
    parallel: int | None,
    log: list[LoggerName] | None,
) -> list[str]:
    given = [
        *(("set", each) for each in sets or ()),
        *(("log", each) for each in log or ()),
        *(("only", each) for each in only or ()),
        *{"name": name, "parallel": parallel, **vars(folders)}.items(),
    ]
    return [spec, *(f"--{flag}={value}" for flag, value in given if value is not None)]


@cluster_app.command()
def doctor(address: AddressOption = None, as_json: JsonOption = False) -> None:
    """Check this machine, or every node: versions, device, and each fast path's results."""
    from dtsweep.cli.doctor import examine

    raise typer.Exit(examine(address, as_json=as_json))
