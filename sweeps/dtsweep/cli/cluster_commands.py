"""The commands for working on several machines."""

import shlex
import signal
import sys
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from dtsweep.cli import options
from dtsweep.launch.stop import Interrupted, Stop
from dtsweep.store.folders import Folders
from dtsweep.text.errors import UserError
from dtsweep.text.terminal import out, print_plain, short_path

app = Typer()


@app.command()
@options.with_folders
def slurm(
    folders: Folders,
    spec: options.Spec,
    sbatch_options: Annotated[
        list[str] | None,
        Argument(metavar="[-- SBATCH_OPTIONS...]", help="As in -- --nodes=2 --time=12:00:00"),
    ] = None,
    sets: options.Sets = None,
    name: options.Name = None,
    only: options.Only = None,
    parallel: options.Parallel = None,
    max_hours: options.MaxHours = None,
    log: options.Log = None,
    only_print: Annotated[bool, Option("--print", help="Only print the script.")] = False,
) -> None:
    """Run a spec as a Slurm job, which queues itself again until the sweep is finished."""
    from dtsweep.analysis.more_seeds import with_current_seeds
    from dtsweep.launch.driver import Placement, check_ready
    from dtsweep.launch.slurm import script
    from dtsweep.plan.make_plan import plan_for
    from dtsweep.store.store import Store

    if sbatch_options and "--" not in sys.argv:
        raise UserError(f"{sbatch_options[0]}: give one spec, and put sbatch's options after `--`.")
    if not only_print:
        script.require_sbatch()
    Stop(max_hours)  # Refuse now what the job would refuse after its wait in the queue.
    Placement(None, parallel)
    plan = plan_for(spec, sets or [], name, only or [], folders)
    check_ready(plan, folders)

    repeated = {"set": sets, "log": log, "only": only}
    single = {"name": name, "parallel": parallel, **vars(folders), "max-hours": max_hours}
    flags = [f"--{flag}={value}" for flag, values in repeated.items() for value in values or ()]
    flags += [f"--{flag}={value}" for flag, value in single.items() if value is not None]
    sweep, store = plan.sweep.name, Store(folders.results)
    folder = store.sweep_folder(sweep)
    options = [*script.cpu_options(plan.resources, sbatch_options or []), *(sbatch_options or [])]
    text = script.batch_script(sweep, folder, [spec, *flags], options)
    if only_print:
        print_plain(text)
        return
    with store.lock_sweep(sweep):
        job = script.submit(text, folder, options)
        if sweep not in store.sweep_names():  # Save it, so that it can be watched while queued.
            start = plan.first_seeds
            store.save_sweep(with_current_seeds(plan.sweep, start, store) if start else plan.sweep)
    out.print(f"Queued job {job}. It queues itself again until the sweep is finished.")
    out.print(f"  Log:    {short_path(folder / script.LOG.replace('%j', job))}")
    out.print(f"  Watch:  dtsweep status {shlex.quote(sweep)}{folders.flags()}")
    out.print(f"  Cancel: scancel {job}")


@app.command(hidden=True)
@options.with_folders
def slurm_job(
    folders: Folders,
    spec: options.Spec,
    sets: options.Sets = None,
    name: options.Name = None,
    only: options.Only = None,
    parallel: options.Parallel = None,
    max_hours: options.MaxHours = None,
    log: options.Log = None,
) -> None:
    """The batch script of `dtsweep slurm` runs this, which passes its arguments on to `run`."""
    stop = Stop(max_hours)
    stop.listen()
    try:
        from dtsweep.launch.slurm.batch import run_job
        from dtsweep.plan.make_plan import plan_for
        from dtsweep.store.store import Store

        plan = plan_for(spec, sets or [], name, only or [], folders)
        raise Exit(run_job(plan, Store(folders.results), sys.argv[2:], stop))
    except Interrupted:
        raise Exit(128 + signal.SIGTERM) from None
    finally:
        stop.end()


@app.command()
def doctor(address: options.Address = None, as_json: options.Json = False) -> None:
    """Check this machine, or every node: versions, device, and each fast path's results."""
    from dtsweep.cli.doctor import check_nodes

    raise Exit(check_nodes(address, as_json=as_json))
