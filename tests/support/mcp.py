"""`agentkit mcp` behind the SDK's own client, for tests that are not asynchronous."""

import json
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from tests.support.repo import AGENTKIT


class Session:
    """A connection to the server. The client validates each result against the tool's schema."""

    def __init__(self, portal, client):
        self._portal, self._client = portal, client
        self.progress = []

    def tools(self):
        return {tool.name: tool for tool in self._portal.call(self._client.list_tools).tools}

    def begin(self, tool, /, **arguments):
        """Start a call, and return a future whose `cancel` cancels it."""
        call = partial(self._client.call_tool, tool, arguments, progress_callback=self._note)
        return self._portal.start_task_soon(call)

    def call(self, tool, /, **arguments):
        """Call a tool, require success, and return its result."""
        result = self.begin(tool, **arguments).result()
        assert not result.is_error, result.content
        assert json.loads(result.content[0].text) == result.structured_content
        return SimpleNamespace(**result.structured_content)

    def refusal(self, tool, /, **arguments):
        """Call a tool, require that it fails, and return its error."""
        result = self.begin(tool, **arguments).result()
        assert result.is_error, result.content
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
