"""What a cell's `resources` say of how its runs are executed, and whether they can be."""

from collections.abc import Iterator

from dtcore.train.execution import Execution
from dtsweep.cells.blueprints import Blueprint
from dtsweep.spec.document import Mistake
from dtsweep.store.catalog import Catalog
from dtsweep.store.sweep_records import Resources
from dtsweep.user_code.checks import split_mistake


def execution_of(resources: Resources) -> Execution:
    return Execution(
        workers=resources.processes,
        micro_batch=resources.micro_batch,
        compile=resources.compile,
        repeatable=resources.repeatable,
    )


def execution_mistakes(blueprint: Blueprint, catalog: Catalog) -> Iterator[Mistake]:
    resources, key = blueprint.resources, blueprint.resource_origin
    if resources.gpu not in (0, "auto") and resources.processes != max(1, resources.gpu):
        cause = f"is {resources.workers}, but gpu is {resources.gpu:g}."
        yield key("workers"), f"{cause} Each GPU gets one worker, so give only gpu."
    if resources.compile is True and not resources.fast:
        yield key("compile"), "is true, but `fast: false` asks for plain torch. Keep one."
    if cause := split_mistake(blueprint.settings(), execution_of(resources), catalog):
        among_workers = "workers" if resources.workers else "gpu"
        name = "micro_batch" if resources.processes == 1 else among_workers
        yield key(name), f"splits each batch, which this run cannot take. {cause}"
