"""From an agent's tool call to the guard's verdict."""

import os
import shlex
from typing import NamedTuple

from acp import schema

from agentkit.core.guard.rules import Guard, patched_paths

_WRITING = ("edit", "delete", "move")
_READING = ("read", "search", "think", "fetch")
_READ_ONLY = (
    "This task is read-only: change no file and run no command. "
    "Read and search with your other tools, and give your report in your final message."
)
_PATH_KEYS = ("file_path", "filePath", "path", "notebook_path", "source", "destination")
_FOLDER_KEYS = ("cwd", "workdir", "dir_path")


class Call(NamedTuple):
    """ACP leaves a tool's input to the agent, so this reads the usual keys."""

    kind: str | None = None
    title: str = ""
    command: str | None = None
    folder: str = ""
    paths: tuple[str, ...] = ()

    @property
    def action(self) -> str:
        if self.kind == "execute":
            return f"$ {self.command or self.title}"
        return f"{self.kind} {self.paths[0]}" if self.kind and self.paths else self.title

    def updated(self, news: schema.ToolCallStart | schema.ToolCallUpdate) -> "Call":
        given = news.raw_input if isinstance(news.raw_input, dict) else {}
        texts = {key: value for key, value in given.items() if isinstance(value, str)}
        diffs = [c for c in news.content or () if isinstance(c, schema.FileEditToolCallContent)]
        kind = self.kind if self.kind and news.kind in (None, "other") else news.kind
        if kind in (None, "other") and (diffs or "patchText" in texts):  # the kind is optional
            kind = "edit"
        paths = (
            *self.paths,
            *(place.path for place in news.locations or ()),
            *(diff.path for diff in diffs),
            *(texts[key] for key in _PATH_KEYS if key in texts),
            *patched_paths(texts.get("patchText", "")),
        )
        return Call(
            kind=kind,
            title=news.title or self.title,
            command=_script(given.get("command")) or self.command,
            folder=next((texts[key] for key in _FOLDER_KEYS if key in texts), self.folder),
            paths=tuple(dict.fromkeys(paths)),
        )


def objection(guard: Guard, call: Call, *, read_only: bool = False) -> str | None:
    if read_only and (call.kind not in _READING or call.command):  # no sandbox holds a command
        return _READ_ONLY
    cwd = os.path.join(os.getcwd(), call.folder)
    if call.kind in _WRITING:
        return guard.against_edit([os.path.expanduser(path) for path in call.paths], cwd)
    if call.command or call.kind == "execute":  # Gemini gives the command as the title alone
        return guard.against_command(call.command or call.title, cwd)
    return None


def _script(command: object) -> str | None:
    if isinstance(command, list):
        return shlex.join(map(str, command))
    return command if isinstance(command, str) else None
