"""A real Dask scheduler and real workers on loopback, each host with its own folder and home.

A test file gets the fixture with `from tests.support.cluster import cluster as cluster`.
"""

import shutil
import socket
import subprocess

import pytest
import tomlkit

from agentkit.procs.ports import lease_ports
from tests.support.repo import AGENTKIT, until


class Cluster:
    """A scheduler and its hosts, as processes of the test."""

    def __init__(self, repo, port):
        self.repo = repo
        self.port = port
        self.address = None
        self.processes = {}

    def start(self, *names, tls=False, slots=2, patience="20s", **settings):
        """Start the scheduler and these hosts, and name the cluster in the user's settings."""
        self.address = f"{'tls' if tls else 'tcp'}://127.0.0.1:{self.port}"
        table = {"address": self.address, "patience": patience, **settings}
        self.repo.user_settings(cluster=table)
        if tls:
            self.repo.agentkit("cluster", "certs")
        self.start_scheduler()
        for name in names:
            self.add(name, slots=slots, wait=False)
        for name in names:
            self.await_host(name)
        return self

    def start_scheduler(self, **env):
        self.spawn("scheduler", [AGENTKIT, "cluster", "scheduler"], self.repo.env | env)

    def await_scheduler(self):
        def is_listening():
            with socket.socket() as caller:
                return caller.connect_ex(("127.0.0.1", self.port)) == 0

        until(is_listening)
        return self

    def home(self, name):
        folder = self.repo.base / f"host-{name}"
        if not folder.exists():
            folder.mkdir()
            write_settings(folder, sandbox={"write": [str(self.repo.notes)]})
        return folder

    def add(self, name, *flags, slots=2, wait=True, env=None, within=()):
        """Start a host. Its workers and checks find its name in $HOST."""
        home = self.home(name)
        if (certificates := self.repo.home / ".config/agentkit/cluster").exists():
            shutil.copytree(certificates, home / ".config/agentkit/cluster", dirs_exist_ok=True)
        own = {name: self.repo.env[name] for name in ("PATH", "LANG", "NOTES", "TMPDIR")}
        own |= {"HOME": str(home), "HOST": name, "DASK_LOGGING__DISTRIBUTED": "info"}
        command = ["cluster", "worker", self.address, f"--name={name}", f"--slots={slots}"]
        self.spawn(name, [*within, AGENTKIT, *command, *flags], own | (env or {}))
        if wait:
            self.await_host(name)

    def spawn(self, name, argv, env):
        with (self.repo.base / f"{name}.log").open("w") as log:
            self.processes[name] = subprocess.Popen(
                argv, cwd=self.repo.base, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def log(self, name):
        return (self.repo.base / f"{name}.log").read_text()

    def await_host(self, name):
        until(lambda: "Registered to" in self.log(name) or self.processes[name].poll() is not None)
        assert self.processes[name].poll() is None, self.log(name)

    def kill(self, name):
        self.processes[name].kill()
        self.processes[name].wait()

    def run(self, *args, exits=0):
        """Run `agentkit run`, and allow hosts that are on this machine."""
        return self.repo.agentkit("run", "--allow-local", *args, exits=exits)

    def events(self, state):
        """Return the lines of `agentkit events` about hosts that have this state."""
        lines = self.repo.plain("events", "--json").out.splitlines()
        return [line for line in lines if f'"state": "{state}"' in line and '"host"' in line]


def write_settings(home, **tables):
    """Set these tables in the user's settings file in `home`."""
    file = home / ".config/agentkit/config.toml"
    file.parent.mkdir(parents=True, exist_ok=True)
    present = tomlkit.loads(file.read_text()) if file.exists() else {}
    file.write_text(tomlkit.dumps({**present, **tables}))


@pytest.fixture
def cluster(repo):
    """A cluster on a leased port. The kernel could give an unleased one to a host first."""
    with lease_ports() as lease:
        made = Cluster(repo, lease.first)
        yield made
        for name in made.processes:
            made.kill(name)
