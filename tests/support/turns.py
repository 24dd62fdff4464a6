"""Run single turns of the real agent CLIs against a scripted model, without the engine.

A test file gets the fixture with `from tests.support.turns import bench as bench`.
"""

import os
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pytest

from agentkit.core.layout import OUT, REPORT, WORKTREES
from agentkit.providers import BUILT_IN
from agentkit.providers.base import Launch, Transcript, Usage
from agentkit.providers.environment import scrub_environment
from tests.support.agents import PROVIDERS_BIN, agent_env
from tests.support.model_server import ModelServer

BRIEF = "Write the greeting"
NOTHING = Usage()


class Turn(NamedTuple):
    transcript: Transcript
    text: str
    failure: object
    log: str


class Bench:
    """A linked worktree, a model server, and just enough of an engine to run a turn."""

    def __init__(self, folder, server):
        self.server = server
        self.env = agent_env(folder / "home", server.url)
        self.repo = folder / "repo"
        self.tree = self.repo / WORKTREES / "1"
        setup = f"""git init -q repo && cd repo
            git -c user.name=A -c user.email=a@example.invalid commit -q --allow-empty -m start
            git worktree add -q --detach {WORKTREES}/1 && mkdir -p {WORKTREES}/1/{OUT}"""
        subprocess.run(["sh", "-ec", setup], cwd=folder, env=self.env, check=True)
        # Codex may write anywhere in /tmp, where these tests live; that would prove nothing.
        self.codex_config = Path(self.env["CODEX_HOME"], "config.toml")
        self.codex_config.write_text(
            "sandbox_workspace_write.exclude_slash_tmp = true\n" + self.codex_config.read_text()
        )

    def turn(self, name, *steps, spent=NOTHING, stop_when=lambda seen: seen.fatal, **launch):
        self.server.script(BRIEF, *steps)
        provider = BUILT_IN[name]
        folder = tempfile.mkdtemp(dir=self.repo.parent)
        transcript = provider.transcript(spent, folder)
        ours = {"AGENTKIT_TASK": "T1", "AGENTKIT_REPORT": str(self.tree / REPORT)}
        log, stopped = [], False
        with subprocess.Popen(
            provider.argv(Launch(folder=folder, **launch)),
            cwd=self.tree,
            env=scrub_environment(self.env, provider, []) | ours,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        ) as process:
            process.stdin.write(BRIEF)
            process.stdin.close()
            for line in process.stdout:
                log.append(transcript.feed(line))
                if not stopped and (stopped := stop_when(transcript)):
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGTERM)
        assert transcript.warning is None
        return Turn(
            transcript, *transcript.finish(process.returncode), "\n".join(filter(None, log))
        )


@pytest.fixture
def bench(tmp_path):
    if not PROVIDERS_BIN.is_dir():
        pytest.skip("run tests/install-providers")
    with ModelServer() as server:
        yield Bench(tmp_path, server)
