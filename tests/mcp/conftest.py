"""One MCP server that the tests share, and a caller of it for each test's repository."""

import pytest

from tests.support.mcp import connected
from tests.support.repo import Repo

SECRETS = {
    "MY_TOKEN": "very-private-words",
    "ANTHROPIC_CUSTOM_HEADERS": "X-Gate: tulip-4417-quartz",
}


@pytest.fixture(scope="package")
def outside(tmp_path_factory):
    """The server's home, and the folder that it starts in, which is no repository."""
    return Repo(tmp_path_factory.mktemp("server").resolve())


@pytest.fixture(scope="package")
def server(outside):
    """One for all tests, since the SDK is slow to import."""
    trellis = outside.base / "bin/trellis"
    trellis.parent.mkdir()
    trellis.write_text('#!/bin/sh\n[ ! -e ../trellis.sh ] || exec sh ../trellis.sh "$@"\n')
    trellis.chmod(0o755)
    outside.env["PATH"] += f":{trellis.parent}"
    with connected(outside.path, outside.env | SECRETS) as session:
        yield session
    outside.kill_everything()


class Caller:
    """Calls the shared server about one repository, whose workers keep their own notes."""

    def __init__(self, server, repo):
        self.server, self.repo = server, repo
        self.here = {"working_directory": str(repo.path)}

    def worker(self, script):
        self.repo.worker(script)
        command = ["env", f"NOTES={self.repo.notes}", "sh", str(self.repo.base / "worker.sh")]
        self.repo.settings(providers={"script": {"command": command}})

    def __call__(self, tool, /, **arguments):
        return self.server.call(tool, **self.here | arguments)

    def begin(self, tool, patience=None, /, **arguments):
        return self.server.begin(tool, patience, **self.here | arguments)

    def refusal(self, tool, /, **arguments):
        return self.server.refusal(tool, **self.here | arguments)


@pytest.fixture
def mcp(outside, server, repo):
    outside.user_settings(sandbox={"write": [str(repo.notes)]})
    server.progress.clear()
    return Caller(server, repo)
