"""An armed turn with the drain hook, without the engine."""

import json
import subprocess

import pytest

from agentkit.core import layout
from agentkit.hosts.drain_hook import arm
from agentkit.ledger.inbox import Inbox
from agentkit.providers.hooks.table import Entry
from tests.support.agents import PROVIDERS_BIN

HOOKED = ("claude", "codex", "grok", "pi", "copilot")


class Hooked:
    def __init__(self, base, env, provider="claude", needs_report=False):
        self.provider = provider
        self.tree = base / "tree"
        self.turn = base / "turn"
        self.report = self.tree / layout.REPORT
        self.report.parent.mkdir(parents=True)
        self.inbox = Inbox(base / "inbox")
        self._needs_report = needs_report
        self.env = dict(env)
        self.env |= self.new_turn()

    def new_turn(self):
        return arm(
            self.turn,
            provider=self.provider,
            inbox=self.inbox.folder,
            worktree=self.tree,
            protected=["PLAN.md", layout.HOME],
            forbidden=["*.lock"],
            only=None,
            needs_report=self._needs_report,
        )

    def call(self, step, *, shell="sh", provider=None, **payload):
        """Run the installed command as a provider would, and give its answer."""
        done = subprocess.run(
            [shell, "-c", Entry("", provider or self.provider, step).command],
            input=json.dumps({"session_id": "worker", "cwd": str(self.tree)} | payload),
            env=self.env,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done
        return done.stdout


def real(*names, usually=("claude", "codex")):
    """Parameters for real CLIs. Those not among `usually` run only with `--all`."""
    return [
        pytest.param(
            name,
            marks=[
                pytest.mark.skipif(not (PROVIDERS_BIN / name).exists(), reason="not installed"),
                *([] if name in usually else [pytest.mark.exhaustive]),
            ],
        )
        for name in names
    ]
