"""`make gpu`: check and time everything that a GPU does, and write it all to one Markdown file.

It needs neither Ray, Optuna nor a network. Each part is a separate process with a time limit, so
one that fails or hangs does not stop the rest.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import torch

from benchmarks.gpu_speed import CASES, HEADING
from dtcore.devices.cuda import why_gpu_is_unusable

ROOT = Path(__file__).parents[1]
CHECKING_SECONDS, ALL_SECONDS = 180, 460
SHOWN_LINES = 60


class Outcome(NamedTuple):
    name: str
    verdict: str
    seconds: float
    output: str


def run_part(name: str, arguments: Sequence[object], seconds: float) -> Outcome:
    began = time.monotonic()
    command = [sys.executable, "-u", "-m", *map(str, arguments)]
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        part = subprocess.Popen(
            command, cwd=ROOT, stdout=output, stderr=output, start_new_session=True
        )
        try:
            verdict = "failed" if part.wait(seconds) else "passed"
        except subprocess.TimeoutExpired:
            verdict = "ran out of time"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(part.pid, signal.SIGKILL)
            part.wait()
        output.seek(0)
        print(f"{name}: {verdict}", flush=True)
        return Outcome(name, verdict, time.monotonic() - began, output.read())


def checks(scratch: Path) -> dict[str, list[object]]:
    folders = [f"--{name}={scratch / name}" for name in ("results", "reports", "data")]
    pytest = ["pytest", "-q", "--tb=short", "-p", "no:cacheprovider"]
    return {
        "doctor": ["dtsweep", "doctor"],
        "A sweep": ["dtsweep", "run", "demo", "--debug", "--set=seeds=1", *folders],
        **{
            file.name: [*pytest, f"--basetemp={scratch / file.stem}", file]
            for file in sorted(ROOT.glob("tests/gpu/test_*.py"))
        },
    }


def as_markdown(checked: Sequence[Outcome], timed: Sequence[Outcome]) -> str:
    machine = f"{torch.cuda.get_device_name()}, torch {torch.__version__}"
    lines = [f"# dtsweep on one {machine}", "", "| Part | Result | Seconds |", "|---|---|---|"]
    lines += [f"| {p.name} | {p.verdict} | {p.seconds:.0f} |" for p in (*checked, *timed)]
    rows = (line for part in timed for line in part.output.splitlines() if line.startswith("| "))
    lines += ["", "## Speed", "", HEADING, *rows]
    for part in (*checked, *timed):
        if part.verdict != "passed":
            lines += ["", f"## {part.name} {part.verdict}", "", "```"]
            lines += [*part.output.splitlines()[-SHOWN_LINES:], "```"]
    return "\n".join(lines) + "\n"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("reports/gpu.md"))
    output = parser.parse_args().output
    if cause := why_gpu_is_unusable():
        sys.exit(f"torch cannot use a GPU here: {cause}")
    deadline = time.monotonic() + ALL_SECONDS

    # The checks share the GPU. Each timing has it alone, with an equal share of the time left.
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        parts = checks(Path(scratch))
        checked = list(pool.map(run_part, parts, parts.values(), [CHECKING_SECONDS] * len(parts)))
    timed = []
    for done, case in enumerate(CASES):
        seconds = (deadline - time.monotonic()) / (len(CASES) - done)
        timed.append(run_part(f"Timing {case}", ["benchmarks.gpu_speed", case], seconds))

    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(as_markdown(checked, timed), encoding="utf-8")
    print(f"The results are in {output}.")
    return int(any(part.verdict != "passed" for part in (*checked, *timed)))


if __name__ == "__main__":
    sys.exit(main())
