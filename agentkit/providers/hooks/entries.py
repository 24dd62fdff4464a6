"""The entries with which a provider's settings call agentkit's drain hook."""

from collections.abc import Sequence
from typing import NamedTuple

TIMEOUT_SECONDS = 30
_COMMAND_PREFIX = '[ -r "${AGENTKIT_DRAIN:-}" ] || exit 0; '


class HookEntry(NamedTuple):
    """Runs one step of the drain hook at one of the provider's events.

    The text of an entry must never change. Codex trusts a hook by its hash, and silently skips
    a hook that has changed.
    """

    event: str
    provider: str
    step: str
    """`start`, `guard`, `vet`, `permit`, `drain` or `stop`."""
    matcher: str | None = None
    """A pattern for the names of the tools that trigger the hook. None means all tools."""

    @property
    def command(self) -> str:
        """The shell command that runs the step.

        It sources the script, which saves a process. The trap keeps a damaged script from
        exiting with 2, which would block the tool call.
        """
        arguments = f"set -- {self.provider} {self.step}"
        return f"{_COMMAND_PREFIX}trap 'exit 0' EXIT; {arguments}; . \"$AGENTKIT_DRAIN\""

    @property
    def group(self) -> dict[str, object]:
        """The entry as JSON in Claude Code's format, which Codex and Grok share."""
        handlers = [{"type": "command", "command": self.command, "timeout": TIMEOUT_SECONDS}]
        if self.matcher:
            return {"matcher": self.matcher, "hooks": handlers}
        return {"hooks": handlers}


def settings_with(entries: Sequence[HookEntry]) -> dict[str, object]:
    """Return settings in Claude Code's format that hold only these hooks."""
    return {"hooks": {entry.event: [entry.group] for entry in entries}}


def is_agentkit_command(command: object) -> bool:
    return isinstance(command, str) and command.startswith(_COMMAND_PREFIX)
