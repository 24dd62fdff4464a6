"""Reword agentkit's messages for an MCP caller, who has arguments instead of flags."""

import re
from collections.abc import Collection, Mapping
from typing import Any

RUN_ARGUMENTS = {
    "--check": "checks",
    "--no-land": "land: false",
    "--spawn-grant": "grant",
    "-j": "jobs",
}
"""The flags that the tool `run` has under another name."""
DISPATCH_ARGUMENTS = {
    "--check": "validation_commands",
    "--context": "context_files",
    "--effort": "thinking",
    "--mode": "execution_mode",
    "--model": "model",
    "--prompt": "extra_instructions",
    "--provider": "executor",
    "--timeout": "timeout_minutes",
}
"""All flags that the tool `dispatch` has."""

_FLAG = r"(?<![\w/=-])(?:--[a-z][a-z-]*[a-z]|-j)(?![\w=-])"
_QUOTED = r"`[^`]*`|(?<!\w)'[^']*'"
_TOOL = "run|tasks|status|wait|send|answer|land|cancel"
_COMMAND = re.compile(rf"(?:(`)|^|(?<=: ))agentkit ({_TOOL})\b([^`]*)(?(1)`|$)")
_ALTERNATIVE = re.compile(rf"(?:, or [a-z ]*|(?:, (-[\w-]+))? or )({_FLAG})(?: [A-Z]+)?(?=;|$)")


class Wording:
    """Replaces the flags and commands in a message with arguments and tools."""

    def __init__(self, renamed: Mapping[str, str], arguments: Collection[str] = ()) -> None:
        """`arguments` are named like their flags, and `renamed` has the others."""
        self._names = {f"--{name.replace('_', '-')}": name for name in arguments} | dict(renamed)

    def __call__(self, message: str) -> str:
        """Return the message reworded. Quoted values and other programs' commands are kept."""
        message = _ALTERNATIVE.sub(self._alternative, message)
        message = _COMMAND.sub(self._tool, message)
        return re.sub(f"{_QUOTED}|{_FLAG}", self._argument, message)

    def apply_to_advice(self, result: dict[str, Any]) -> None:
        """Reword a result's hints and warnings. Its other texts may quote a worker or a check."""
        if result.get("hint"):
            result["hint"] = self(result["hint"])
        if result.get("warnings"):
            result["warnings"] = [self(warning) for warning in result["warnings"]]
        for task in (*result.get("tasks", ()), *result.get("attention", ())):
            self.apply_to_advice(task)

    def _alternative(self, match: re.Match[str]) -> str:
        """Drop the last of several alternatives, if only the command line has it."""
        before, flag = match.groups()
        if flag in self._names or match.string.count("`", 0, match.start()) % 2:
            return match[0]
        return f" or {before}" if before else ""

    def _tool(self, match: re.Match[str]) -> str:
        """Name the tool in place of a command, if it has all of the command's flags."""
        words = match[3].strip()
        if not all(flag in self._names for flag in re.findall(_FLAG, words)):
            return match[0]
        return f"the tool `{match[2]}` with {words}" if words else f"the tool `{match[2]}`"

    def _argument(self, match: re.Match[str]) -> str:
        found = match[0]
        if found.startswith("`--") and " " in found:  # a lone quoted flag is another program's
            return self(found.strip("`"))
        return f"`{self._names[found]}`" if found in self._names else found
