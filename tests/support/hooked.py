"""A turn for which the drain hook is set up, without the engine."""

import json
import subprocess

import pytest

from agentkit.core import layout
from agentkit.hosts.drain_hook import GuardRules, enable
from agentkit.ledger.inbox import Inbox
from agentkit.providers.hooks.entries import HookEntry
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
        """Set the hook up for a new turn, and return the variables that the turn needs."""
        return enable(
            self.turn,
            provider=self.provider,
            inbox=self.inbox.folder,
            worktree=self.tree,
            guard=GuardRules(
                protected=["PLAN.md", layout.HOME],
                forbidden=["*.lock"],
                only=None,
                needs_report=self._needs_report,
            ),
        )

    def call(self, step, *, shell="sh", provider=None, **payload):
        """Run the installed hook command as a provider would, and return its output."""
        done = subprocess.run(
            [shell, "-c", HookEntry("", provider or self.provider, step).command],
            input=json.dumps({"session_id": "worker", "cwd": str(self.tree)} | payload),
            env=self.env,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done
        return done.stdout


def real(*names, usually=("claude", "codex")):
    """Return pytest parameters for real CLIs. Those not in `usually` run only with `--all`."""
    reason = "run tests/install-providers"
    return [
        pytest.param(
            name,
            marks=[
                pytest.mark.skipif(not (PROVIDERS_BIN / name).exists(), reason=reason),
                *([] if name in usually else [pytest.mark.exhaustive]),
            ],
        )
        for name in names
    ]
