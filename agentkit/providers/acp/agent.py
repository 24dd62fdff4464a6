"""The provider that runs any ACP agent as a worker: `[providers.NAME] acp = [...]`."""

import sys
from collections.abc import Mapping

from agentkit.core.errors import UsageError
from agentkit.providers.abilities import Abilities
from agentkit.providers.acp.transcript import AcpTranscript
from agentkit.providers.base import Launch, Provider, Usage
from agentkit.providers.options import option

_BRIDGE = ("-P", "-m", "agentkit.providers.acp.bridge")


class AcpProvider(Provider):
    """An agent behind a bridge. A built-in agent is a subclass that passes its own command."""

    abilities = Abilities(resume=True, guard=True, tokens=True, model=True, read_only=True)
    read_at_start: tuple[str, ...] = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
    """The files that the agent reads only at its start. A warm agent is stale if they change."""
    start_race: str | None = None
    """A pattern for the stderr of an agent that died because another started at the same time."""

    def __init__(self, name: str, command: tuple[str, ...]) -> None:
        self.name = name
        self.program = command[0]
        self._command = command

    def argv(self, launch: Launch, *bridge_options: str) -> list[str]:
        """Return the command for a bridge. It runs one turn, unless `--listen` is an option."""
        self._refuse_tools(launch)
        argv = [sys.executable, *_BRIDGE, *bridge_options, *option("--session", launch.session)]
        if launch.read_only:
            argv.append("--read-only")
        if self.auth == "key":
            argv.append("--prefer-key")
        argv += option("--start-race", self.start_race)
        return argv + self._agent_arguments(launch)

    def interface(self, launch: Launch, brief: str) -> list[str]:
        raise UsageError(
            "not-interactive",
            f"{self.name} runs only as an ACP agent, so it cannot be opened in a window",
            "choose another provider",
        )

    def interface_variables(self, env: Mapping[str, str]) -> dict[str, str]:
        """Return the variables that the command of `interface` needs, besides `env`."""
        return {}

    def transcript(self, spent: Usage, folder: str = "") -> AcpTranscript:
        return AcpTranscript(self.name, spent)

    def _agent_arguments(self, launch: Launch) -> list[str]:
        """Return the options that the bridge sets over ACP, followed by the agent's command."""
        choices = [*option("--model", launch.model), *option("--effort", launch.effort)]
        return [*choices, "--", *self._command]
