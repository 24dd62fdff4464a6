"""Hosts for the cluster benchmarks, each in its own network namespace with its own machine id.

They are attached to a bridge in the namespace of `tests/isolate`, so nothing leaves the machine.
"""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from benchmarks.harness import run

_NET = "10.87.0"
ADDRESS = f"tls://{_NET}.1:8786"
_BECOME_A_MACHINE = """
for folder in /etc /var/lib/dbus; do
    [ ! -e $folder/machine-id ] || mount --bind "$HOME/machine-id" $folder/machine-id
done
echo apart; read -r number
ip link set lo up; ip address add "$0.$number/24" dev eth0; ip link set eth0 up
"$@" >"$HOME/log" 2>&1; exit  # not exec: a first process must reap orphans
"""


def until(condition: Callable[[], object], seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit("the cluster never got there")
        time.sleep(0.5)


class Network:
    def __init__(self, base: Path) -> None:
        self.base = base
        self.env = {"HOME": str(base / "coordinator")}
        """For commands on the coordinator."""
        self.hosts: dict[int, subprocess.Popen[str]] = {}

    def start_host(self, number: int, slots: int) -> None:
        home = self.base / f"host{number}"
        if not home.exists():
            shutil.copytree(Path(self.env["HOME"], ".config"), home / ".config")
            (home / "machine-id").write_text(os.urandom(16).hex())
        worker = ("cluster", "worker", ADDRESS, f"--slots={slots}", f"--name=host{number}")
        apart = ("unshare", "--net", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child")
        host = self.hosts[number] = subprocess.Popen(
            [*apart, "sh", "-ec", _BECOME_A_MACHINE, _NET, "agentkit", *worker],
            env=os.environ | {"HOME": str(home)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        if not host.stdout or not host.stdout.readline():
            raise SystemExit("a host could not get namespaces of its own")
        self.ip(f"link add cable{host.pid} type veth peer name eth0 netns {host.pid}")
        self.ip(f"link set cable{host.pid} master switch up")
        print(number + 1, file=host.stdin, flush=True)

    def await_hosts(self, count: int) -> None:
        def ready() -> int:
            argv = ["agentkit", "cluster", "hosts", ADDRESS, "--json"]
            listed = subprocess.run(argv, env=os.environ | self.env, capture_output=True).stdout
            return sum(not host["problem"] for host in json.loads(listed).get("hosts", ()))

        until(lambda: ready() == count)

    def runs(self, number: int, program: str) -> bool:
        with suppress(psutil.NoSuchProcess):
            processes = psutil.Process(self.hosts[number].pid).children(recursive=True)
            return any(process.name() == program for process in processes)
        return False

    def kill(self, number: int) -> None:
        """Kill every process of the host at once, as in a power cut."""
        host = self.hosts.pop(number)
        host.kill()
        host.wait()

    def connect(self, number: int, *, is_connected: bool) -> None:
        """Attach a host to the bridge, or detach it. Neither side is told of lost packets."""
        place = "master switch" if is_connected else "nomaster"
        self.ip(f"link set cable{self.hosts[number].pid} {place}")

    def traffic(self) -> tuple[int, int]:
        """Return the bytes sent to and from the hosts, including headers and heartbeats."""
        links = json.loads(self.ip("-json -statistics link show master switch"))
        sent, received = (sum(k["stats64"][way]["bytes"] for k in links) for way in ("tx", "rx"))
        return sent, received

    def ip(self, command: str) -> str:
        return run(self.base, "ip", *command.split())


def _links() -> list[str]:
    return [name for _, name in socket.if_nameindex() if name != "lo"]


@contextmanager
def network(hosts: int, slots: int, host_timeout: str = "60s") -> Iterator[Network]:
    if _links():
        raise SystemExit("this needs a network namespace of its own: run it with ./dev bench")
    with tempfile.TemporaryDirectory(prefix="agentkit-bench.") as base:
        net = Network(Path(base))
        run(net.base, "agentkit", "cluster", "certs", **net.env)
        # With an address borrowed from a cable, that cable would deliver even off the bridge.
        net.ip("link add switch address 02:00:00:00:00:01 type bridge")
        net.ip(f"address add {_NET}.1/24 dev switch")
        net.ip("link set switch up")
        with (net.base / "scheduler.log").open("w") as log:
            argv = ["agentkit", "cluster", "scheduler", ADDRESS, f"--host-timeout={host_timeout}"]
            scheduler = subprocess.Popen(argv, env=os.environ | net.env, stdout=log, stderr=log)
        try:
            for number in range(1, hosts + 1):
                net.start_host(number, slots)
            net.await_hosts(hosts)
            yield net
        finally:
            for number in list(net.hosts):
                net.kill(number)
            scheduler.kill()
            scheduler.wait()
            for name in _links():  # a dead host's cable stays for as long as its sockets do
                subprocess.run(["ip", "link", "delete", name], capture_output=True)
