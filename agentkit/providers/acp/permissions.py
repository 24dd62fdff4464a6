"""Describe an ACP tool call in the guard's terms, and decide whether to allow it."""

import os
import shlex
from typing import NamedTuple

from acp import schema

from agentkit.core.guard.rules import Guard, patched_paths

_WRITING_KINDS = ("edit", "delete", "move")
_READING_KINDS = ("read", "search", "think", "fetch")
_READ_ONLY_REASON = (
    "This task is read-only: change no file and run no command. "
    "Read and search with your other tools, and give your report in your final message."
)
_PATH_KEYS = ("file_path", "filePath", "path", "notebook_path", "source", "destination")
_FOLDER_KEYS = ("cwd", "workdir", "dir_path")


class ToolCall(NamedTuple):
    """A tool call. ACP does not define a tool's input, so this reads the keys that are usual."""

    kind: str | None = None
    title: str = ""
    command: str | None = None
    folder: str = ""
    paths: tuple[str, ...] = ()

    @property
    def action(self) -> str:
        """The call in one line, for display."""
        if self.kind == "execute":
            return f"$ {self.command or self.title}"
        if self.kind and self.paths:
            return f"{self.kind} {self.paths[0]}"
        return self.title

    def updated(self, update: schema.ToolCallStart | schema.ToolCallUpdate) -> "ToolCall":
        """Return this call with the fields of an update merged in."""
        raw_input = update.raw_input if isinstance(update.raw_input, dict) else {}
        texts = {key: value for key, value in raw_input.items() if isinstance(value, str)}
        diffs = [c for c in update.content or () if isinstance(c, schema.FileEditToolCallContent)]
        kind: str | None = update.kind
        if self.kind and kind in (None, "other"):
            kind = self.kind
        if kind in (None, "other") and (diffs or "patchText" in texts):  # the kind is optional
            kind = "edit"
        paths = (
            *self.paths,
            *(location.path for location in update.locations or ()),
            *(diff.path for diff in diffs),
            *(texts[key] for key in _PATH_KEYS if key in texts),
            *patched_paths(texts.get("patchText", "")),
        )
        return ToolCall(
            kind=kind,
            title=update.title or self.title,
            command=_command_text(raw_input.get("command")) or self.command,
            folder=next((texts[key] for key in _FOLDER_KEYS if key in texts), self.folder),
            paths=tuple(dict.fromkeys(paths)),
        )


def denial_reason(guard: Guard, call: ToolCall, *, read_only: bool = False) -> str | None:
    """Return why the call is denied, or None if it is allowed."""
    # Read-only modes deny every command, because no sandbox confines it.
    if read_only and (call.kind not in _READING_KINDS or call.command):
        return _READ_ONLY_REASON
    cwd = os.path.join(os.getcwd(), call.folder)
    if call.kind in _WRITING_KINDS:
        return guard.objection_to_edit([os.path.expanduser(path) for path in call.paths], cwd)
    if call.command or call.kind == "execute":  # Gemini gives the command as the title alone
        return guard.objection_to_command(call.command or call.title, cwd)
    return None


def _command_text(command: object) -> str | None:
    if isinstance(command, list):
        return shlex.join(map(str, command))
    return command if isinstance(command, str) else None
