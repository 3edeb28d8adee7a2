"""`dtsweep doctor`: every node's versions, its device, and whether its fast paths are right."""

import socket
from dataclasses import asdict, replace

from dtsweep.launch.cluster import connected
from dtsweep.launch.doctor import Check, NodeChecks, check_node
from dtsweep.launch.provenance import library_versions, version_warnings
from dtsweep.text.errors import UserError
from dtsweep.text.terminal import out, print_json, print_table
from dtsweep.text.words import counted


def check_nodes(address: str | None, *, as_json: bool) -> int:
    """Print the checks of this machine, or of a cluster's nodes, and return the exit status."""
    if address is None:
        nodes = {socket.gethostname(): check_node()}
    else:
        with connected(address) as cluster:
            answers = cluster.call_on(cluster.nodes(), check_node)
        nodes = {node.name: _with_version_check(node.name, answers[node]) for node in answers}
    failed = sum(not check.ok for node in nodes.values() for check in node.checks)
    if as_json:
        listed = [{"name": name, **asdict(node)} for name, node in nodes.items()]
        print_json({"ok": not failed, "nodes": listed})
    else:
        for name, node in nodes.items():
            _print_node(name, node)
        verdict = f"{counted(failed, 'check')} failed" if failed else "No check failed"
        out.print(f"{verdict}, on {counted(len(nodes), 'node')}.", style="red" if failed else None)
    return 1 if failed else 0


def _with_version_check(name: str, answer: NodeChecks | UserError) -> NodeChecks:
    if isinstance(answer, UserError):
        return NodeChecks("unknown", {}, [Check("dtsweep runs", "", ok=False, note=str(answer))])
    note = " ".join(version_warnings(name, answer.versions, library_versions()))
    version_check = Check("the driver's versions", "", ok=not note, note=note)
    return replace(answer, checks=[version_check, *answer.checks])


def _print_node(name: str, node: NodeChecks) -> None:
    out.print(f"{name}: {node.device}", style="bold")
    out.print(", ".join(f"{library} {version}" for library, version in node.versions.items()))
    print_table(["Check", "Device", "Result", ">Difference", ">Speed"], map(_row, node.checks))
    for note in dict.fromkeys(check.note for check in node.checks if check.note):
        out.print(note, style="yellow")
    out.print()


def _row(check: Check) -> list[str]:
    result = "FAILED" if not check.ok else "not used" if check.note else "ok"
    row = [check.name, check.device, result]
    if check.speedup is not None:
        row += [f"{check.difference:.3%}", f"{check.speedup:.1f} times"]
    return row
