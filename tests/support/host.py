"""A cluster host's side of a dispatch, run in the test's process with no Dask.

A test file gets the fixture with `from tests.support.host import host as host`.
"""

import io
import threading
from queue import SimpleQueue

import pytest

from agentkit.core.secrets.masker import Masker
from agentkit.core.settings import SandboxSettings, WorktreeSettings
from agentkit.git.remotes import bundles
from agentkit.git.repository import Repository
from agentkit.hosts.cluster.messages import (
    Check,
    Order,
    Poll,
    Stock,
    Ticket,
    Upload,
)
from agentkit.hosts.cluster.server.environment import HostEnvironment
from agentkit.hosts.cluster.server.service import HostService
from agentkit.hosts.sandbox.sandbox import MachineSandbox
from tests.support.repo import until

SECRETS = ("first-of-host-5c1e", "second-of-host-77ab", "upper-half-3d9f\nlower-half-e04b")


class Host:
    """A real service, with the test in the places of Dask and the coordinator."""

    def __init__(self, repo):
        sandbox = MachineSandbox(SandboxSettings(write=(str(repo.notes),)), repo.env, ())
        environment = HostEnvironment(repo.env, repo.env, None, Masker(SECRETS), sandbox)
        self.service = HostService(repo.base / "host", repo.env, SECRETS, lambda _: environment)
        self.base, bundle = repo.git("rev-parse", "HEAD"), io.BytesIO()
        bundles.write(Repository.find(repo.path, repo.env), self.base, (), bundle)
        data = bundle.getvalue()
        self.service.answer(Stock(repository="r", like=self.base, rules={}))
        self.service.answer(
            Upload(repository="r", commit=self.base, offset=0, data=data, size=len(data))
        )

    def lease(self, epoch, dispatch="d-1"):
        granted = SimpleQueue()
        args = (Ticket(dispatch, epoch), "r", granted.put, 90)
        thread = threading.Thread(target=self.service.hold, args=args)
        thread.start()
        until(lambda: not granted.empty() or not thread.is_alive())
        return thread

    def order(self, epoch, script, dispatch="d-1", **more):
        order = Order(
            ticket=Ticket(dispatch, epoch),
            repository="r",
            command=Check(script=script),
            base=self.base,
            settings=WorktreeSettings(),
            variables={},
            timeout=90,
            snapshot_every=90,
            **more,
        )
        return self.service.answer(order)

    def run(self, epoch, script, dispatch="d-1", **more):
        lease = self.lease(epoch, dispatch)
        self.order(epoch, script, dispatch, **more)
        lease.join()

    def poll(self, epoch):
        ticket = Ticket("d-1", epoch)
        return self.service.answer(
            Poll(ticket=ticket, offset=0, commit=self.base, delivered=0, wait=0)
        )


@pytest.fixture
def host(repo):
    made = Host(repo)
    yield made
    made.service.close()
