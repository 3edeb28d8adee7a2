"""`dtsweep doctor`: every node's versions, its device, and whether its fast paths are right."""

import socket
from dataclasses import asdict, replace

from dtsweep.launch.cluster import connected
from dtsweep.launch.doctor import Check, Checkup, checkup
from dtsweep.launch.provenance import library_versions, other_versions
from dtsweep.text.errors import UserError
from dtsweep.text.terminal import out, print_json, print_table
from dtsweep.text.words import counted


def examine(address: str | None, *, as_json: bool) -> int:
    """Returns the exit status."""
    if address is None:
        nodes = {socket.gethostname(): checkup()}
    else:
        with connected(address) as cluster:
            answers = cluster.on_each(cluster.nodes(), checkup)
        nodes = {node.name: _judged(node.name, answer) for node, answer in answers.items()}
    failed = sum(not check.ok for each in nodes.values() for check in each.checks)
    if as_json:
        listed = [{"name": name, **asdict(each)} for name, each in nodes.items()]
        print_json({"ok": not failed, "nodes": listed})
    else:
        for name, each in nodes.items():
            _print_node(name, each)
        verdict = f"{counted(failed, 'check')} failed" if failed else "No check failed"
        out.print(f"{verdict}, on {counted(len(nodes), 'node')}.", style="red" if failed else None)
    return 1 if failed else 0


def _judged(name: str, answer: Checkup | UserError) -> Checkup:
    if isinstance(answer, UserError):
        return Checkup("unknown", {}, [Check("dtsweep runs", "", ok=False, note=str(answer))])
    note = " ".join(other_versions(name, answer.versions, library_versions()))
    same = Check("the driver's versions", "", ok=not note, note=note)
    return replace(answer, checks=[same, *answer.checks])


def _print_node(name: str, node: Checkup) -> None:
    out.print(f"{name}: {node.device}", style="bold")
    out.print(", ".join(f"{library} {version}" for library, version in node.versions.items()))
    print_table(["Check", "Device", "Result", ">Difference", ">Speed"], map(_row, node.checks))
    for note in dict.fromkeys(check.note for check in node.checks if check.note):
        out.print(note, style="yellow")
    out.print()


def _row(check: Check) -> list[object]:
    result = "FAILED" if not check.ok else "not used" if check.note else "ok"
    if check.speedup is None:
        return [check.name, check.device, result, None, None]
    return [
        check.name,
        check.device,
        result,
        f"{check.difference:.3%}",
        f"{check.speedup:.1f} times",
    ]
