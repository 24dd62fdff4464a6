"""`agentkit mcp` behind the SDK's own client, for tests that are not asynchronous."""

import json
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

import psutil
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from agentkit.files import write_atomically
from tests.support.repo import AGENTKIT, until

MOST_BYTES = 20_000


def size_of(result):
    return len(json.dumps(result.model_dump(mode="json", by_alias=True)))


def ticket_file(repo):
    """Wait for the ticket of the repository's only `dispatch` call, and return its path."""
    (file,) = until(lambda: list(repo.path.glob(".git/agentkit/runs/*/ticket." + "?" * 24)))
    return file


def age_waiting_call(repo):
    """Make the ticket of the only `dispatch` call look as if the call had waited a minute more."""
    file = ticket_file(repo)
    ticket = json.loads(file.read_text())
    write_atomically(file, json.dumps(ticket | {"since": ticket["since"] - 60}).encode())


class Session:
    """A connection to the server. The client validates each result against the tool's schema."""

    def __init__(self, portal, client):
        self._portal, self._client = portal, client
        self.progress = []

    def tools(self):
        return {tool.name: tool for tool in self._portal.call(self._client.list_tools).tools}

    def server_process(self):
        """Return the newest MCP server that this process has started."""
        children = psutil.Process().children()
        running = [child for child in children if child.status() != psutil.STATUS_ZOMBIE]
        servers = [child for child in running if child.cmdline()[-1:] == ["mcp"]]
        return max(servers, key=psutil.Process.create_time)

    def begin(self, tool, patience=None, /, **arguments):
        """Start a call, and return a future whose `cancel` cancels it.

        The client times out after `patience` seconds.
        """
        options = {"progress_callback": self._note, "read_timeout_seconds": patience}
        call = partial(self._client.call_tool, tool, arguments, **options)
        return self._portal.start_task_soon(call)

    def call(self, tool, /, **arguments):
        """Call a tool, require a result, and return it. Failed work must be marked as an error."""
        result = self.begin(tool, **arguments).result()
        assert result.structured_content, result.content
        assert json.loads(result.content[0].text) == result.structured_content
        assert size_of(result) < MOST_BYTES
        if tool in ("dispatch", "smoke"):
            assert result.is_error is not result.structured_content.get("ok", True)
        else:
            assert not result.is_error
        return SimpleNamespace(**result.structured_content)

    def refusal(self, tool, /, **arguments):
        """Call a tool, require that it fails, and return its error."""
        result = self.begin(tool, **arguments).result()
        assert result.is_error, result.content
        assert size_of(result) < MOST_BYTES
        return SimpleNamespace(**json.loads(result.content[0].text)["error"])

    async def _note(self, progress, total, message):
        self.progress.append((progress, message))


@contextmanager
def connected(folder, env, **options):
    server = StdioServerParameters(command=AGENTKIT, args=["mcp"], cwd=folder, env=env)
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server, **options)) as client,
    ):
        yield Session(portal, client)
