"""The entries with which a provider's settings call agentkit's drain hook."""

from collections.abc import Sequence
from typing import NamedTuple

TIMEOUT_SECONDS = 30
SESSION_SCRIPT = ".local/state/agentkit/sessions/drain"
"""The script that the hook runs in the user's own sessions, as a path from HOME."""
MARKER = "AGENTKIT_DRAIN"
"""The variable with the script that the hook runs for a worker. Every installed hook names it."""

_COMMAND_PREFIX = '[ -r "${AGENTKIT_DRAIN:-}" ] || exit 0; '
_SESSION_PREFIX = f'[ -n "${{AGENTKIT_DRAIN:-}}" ] || AGENTKIT_DRAIN=~/{SESSION_SCRIPT}; '
_SESSION_STEPS = ("prompt", "drain", "stop")


class HookEntry(NamedTuple):
    """Runs one step of the drain hook at one of the provider's events.

    Avoid changing the text of an entry. Every installed hook must then be replaced, and Codex
    silently skips a changed hook until it is trusted again.
    """

    event: str
    provider: str
    step: str
    """`start`, `prompt`, `guard`, `vet`, `permit`, `drain` or `stop`."""
    matcher: str | None = None
    """A pattern for the names of the tools that trigger the hook. None means all tools."""

    @property
    def command(self) -> str:
        """The shell command that runs the step.

        It sources the script, which saves a process. The trap keeps a damaged script from
        exiting with 2, which would block the tool call.
        """
        arguments = f"set -- {self.provider} {self.step}"
        command = f"{_COMMAND_PREFIX}trap 'exit 0' EXIT; {arguments}; . \"$AGENTKIT_DRAIN\""
        if self.step in _SESSION_STEPS:
            return _SESSION_PREFIX + command
        return command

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
    return isinstance(command, str) and command.startswith((_COMMAND_PREFIX, _SESSION_PREFIX))


def is_for_workers_only(text: str) -> bool:
    """Whether a file has the hook of an older agentkit, which does nothing in other sessions."""
    return MARKER in text and SESSION_SCRIPT not in text
