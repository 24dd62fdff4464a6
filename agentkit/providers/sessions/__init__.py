"""Count a window's tokens and cost from the files in which its CLI records its sessions.

To add a CLI, subclass `base.SessionLog` in a new file here, and add a line to `SESSION_LOGS`.
"""

from agentkit.providers.sessions.base import SessionLog
from agentkit.providers.sessions.claude import ClaudeLog
from agentkit.providers.sessions.codex import CodexLog
from agentkit.providers.sessions.copilot import CopilotLog
from agentkit.providers.sessions.gemini import GeminiLog
from agentkit.providers.sessions.grok import GrokLog
from agentkit.providers.sessions.opencode import OpenCodeLog
from agentkit.providers.sessions.pi import PiLog

SESSION_LOGS: dict[str, type[SessionLog]] = {
    "claude": ClaudeLog,
    "codex": CodexLog,
    "grok": GrokLog,
    "pi": PiLog,
    "copilot": CopilotLog,
    "gemini": GeminiLog,
    "opencode": OpenCodeLog,
}
"""The reader for each built-in provider, by the provider's name."""
