"""Finding the cluster that `--address` means, before Ray is imported.

A driver joins through a node on its own machine. That node knows the address on which the cluster
listens, whichever name for it the user typed.
"""

import ipaddress
import os
import socket
from typing import NamedTuple

import psutil

from dtsweep.launch import ray_internals
from dtsweep.text.errors import UserError

LOOPBACK = "127.0.0.1"
CONNECT_SECONDS = 10


class ClusterAddress(NamedTuple):
    head: str
    """HOST:PORT, or "auto" if only Ray can find it."""
    node_ip: str | None
    """The address of this machine's node, if one was found."""

    @property
    def on_loopback(self) -> bool:
        return self.node_ip is not None and _is_loopback(self.node_ip)


def find_cluster(address: str) -> ClusterAddress:
    local_ips = {entry.address for entries in psutil.net_if_addrs().values() for entry in entries}
    nodes = [ClusterAddress(*node) for node in ray_internals.running_nodes()]
    nodes = [node for node in nodes if node.node_ip in local_ips]
    if address == "auto":
        address = os.environ.get("RAY_ADDRESS") or address
    if address == "auto":
        heads = {node.head for node in nodes}
        return nodes[0] if len(heads) == 1 else ClusterAddress(address, None)
    host, port = _host_and_port(address)
    if "://" in address:
        raise UserError(
            f"--address {address}: dtsweep must run on one of the cluster's nodes. From outside, "
            "use `ray job submit --address http://HEAD:8265 -- dtsweep run SPEC --address auto`."
        )
    if not host or not port.isdecimal() or int(port) > 65535:
        raise UserError(f"--address {address}: use HOST:PORT of the head node, or auto.")
    try:
        head_ips = {str(info[4][0]) for info in socket.getaddrinfo(host, None)}
        if any(map(_is_loopback, head_ips)) or head_ips & local_ips:
            head_ips |= local_ips
        for node in nodes:
            if _host_and_port(node.head) in {(name, port) for name in (host, *head_ips)}:
                return node
        # Try the address now, because Ray would retry a wrong one for minutes.
        with socket.create_connection((host, int(port)), CONNECT_SECONDS) as connection:
            is_local = _is_loopback(connection.getpeername()[0])
        return ClusterAddress(address, LOOPBACK if is_local else None)
    except OSError as error:
        raise UserError(f"--address {address}: no Ray answers ({error}). Is it started?") from None


def free_port(ip: str = LOOPBACK) -> int:
    with socket.socket() as probe:
        probe.bind((ip, 0))
        return int(probe.getsockname()[1])


def address_towards(host: str) -> str:
    """Return the address from which this machine would reach `host`. No packet is sent."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.connect((host, 1))
        return str(probe.getsockname()[0])


def _host_and_port(address: str) -> tuple[str, str]:
    host, _, port = address.rpartition(":")
    return host.strip("[]"), port


def _is_loopback(ip: str) -> bool:
    return ipaddress.ip_address(ip).is_loopback
