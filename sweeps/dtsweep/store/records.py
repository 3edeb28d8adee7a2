"""The stored records, gathered from their three modules."""

from dtsweep.store.measurements import (
    Evaluation,
    EvaluationResult,
    Flops,
    Measurement,
    Probe,
    ProbeResult,
)
from dtsweep.store.run_records import Failure, Footprint, Origin, RunRecord, Segment, Weights
from dtsweep.store.sweep_records import (
    DEFAULT_ARM,
    Candidate,
    Cell,
    Choice,
    Finalist,
    Id,
    NetFacts,
    Resources,
    Sample,
    Stage,
    Sweep,
)

__all__ = [
    "DEFAULT_ARM",
    "Candidate",
    "Cell",
    "Choice",
    "Evaluation",
    "EvaluationResult",
    "Failure",
    "Finalist",
    "Flops",
    "Footprint",
    "Id",
    "Measurement",
    "NetFacts",
    "Origin",
    "Probe",
    "ProbeResult",
    "Resources",
    "RunRecord",
    "Sample",
    "Segment",
    "Stage",
    "Sweep",
    "Weights",
]
