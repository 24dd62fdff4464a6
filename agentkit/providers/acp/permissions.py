"""Describe an ACP tool call in the guard's terms, and decide whether to allow it."""

import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from acp import schema

from agentkit.core.guard.rules import Guard, patched_paths

_WRITING_KINDS = ("edit", "delete", "move")
_READING_KINDS = ("read", "search", "think", "fetch")
_READ_ONLY_REASON = (
    "This task is read-only: change no file and run no command. "
    "Read and search with your other tools, and give your report in your final message."
)
_PATH_KEY = re.compile(
    r"(?:^|_)(?:path|file|file_?name|filepath|dir|directory|folder)s?$|^(?:source|destination)$"
)
_TARGET_KEY = re.compile(r"(?:^|_)(?:target|dest|destination|dst|to|out|output|location|uri)s?$")
_TEXT_KEY = re.compile(
    r"(?:^|_)(?:content|text|string|pattern|query|description|prompt)s?(?:_|$)|^(?:command|cmd)$"
)
_ROUTE_KEY = re.compile(r"(?:^|_)(?:route|endpoint|url|href)s?$")
_PATCH_KEYS = ("patchText", "patch", "input")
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
        raw_input = _arguments(update.raw_input)
        texts = {key: value for key, value in raw_input.items() if isinstance(value, str)}
        diffs = [c for c in update.content or () if isinstance(c, schema.FileEditToolCallContent)]
        patched = [path for key in _PATCH_KEYS for path in patched_paths(texts.get(key, ""))]
        kind: str | None = update.kind
        if self.kind and kind in (None, "other"):
            kind = self.kind
        if kind in (None, "other") and (diffs or patched):  # the kind is optional
            kind = "edit"
        paths = (
            *self.paths,
            *(location.path for location in update.locations or ()),
            *(diff.path for diff in diffs),
            *_paths_in(raw_input, kind),
            *patched,
        )
        return ToolCall(
            kind=kind,
            title=update.title or self.title,
            command=_command_text(raw_input) or self.command,
            folder=next((texts[key] for key in _FOLDER_KEYS if key in texts), self.folder),
            paths=tuple(dict.fromkeys(map(_local_path, paths))),
        )


def denial_reason(guard: Guard, call: ToolCall, *, read_only: bool = False) -> str | None:
    """Return why the call is denied, or None if it is allowed.

    A call that does not say what it does may write, so its paths are judged like those of an edit.
    """
    # Read-only modes deny every command, because no sandbox confines it.
    if read_only and (call.kind not in _READING_KINDS or call.command):
        return _READ_ONLY_REASON
    cwd = os.path.join(os.getcwd(), call.folder)
    if call.kind == "execute":  # Gemini gives the command as the title alone
        return guard.objection_to_command(call.command or call.title, cwd)
    if call.kind in _WRITING_KINDS:
        return guard.objection_to_edit(call.paths or _folder_alone(call), cwd)
    if call.command and (reason := guard.objection_to_command(call.command, cwd)):
        return reason
    if call.kind in (*_READING_KINDS, "switch_mode"):
        return None
    paths = [os.path.join(cwd, path) for path in call.paths or _folder_alone(call)]
    files = [path for path in paths if os.path.realpath(path) != os.getcwd()]
    return guard.objection_to_edit(files, cwd)


def _folder_alone(call: ToolCall) -> list[str]:
    """Return the call's own folder as its path, unless that is only where a command runs."""
    return ["."] if call.folder and not call.command else []


def _arguments(raw_input: object) -> Mapping[str, object]:
    """Return a tool's input as named arguments. Some agents pass on the model's JSON as text."""
    if isinstance(raw_input, str):
        with suppress(ValueError):
            raw_input = json.loads(raw_input)
    return raw_input if isinstance(raw_input, dict) else {"input": raw_input}


def _paths_in(arguments: Mapping[str, object], kind: str | None) -> Iterator[str]:
    """Yield the paths in a tool's input, going by their keys or else by how they look.

    In an edit the key must name a path or a target, since any other value may be text for the file.
    """
    for key, text in _strings(arguments):
        if key in _FOLDER_KEYS or not text or re.search(r"[\n\0]|^https?://", text):
            continue
        may_be_text = (kind == "edit" or _TEXT_KEY.search(key)) and not _TARGET_KEY.search(key)
        if _PATH_KEY.search(key) or (not may_be_text and _looks_like_path(key, text)):
            yield text


def _strings(value: object, key: str = "") -> Iterator[tuple[str, str]]:
    """Yield the strings at any depth of a JSON value, each after its key in snake case."""
    match value:
        case dict():
            for name, member in value.items():
                yield from _strings(member, re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower())
        case list():
            for member in value:
                yield from _strings(member, key)
        case str():
            yield key, value


def _looks_like_path(key: str, text: str) -> bool:
    """Whether a text may lead out of the working folder. A route such as `/api/users` does not."""
    parts = _local_path(text).split("/")
    if ".." in parts:
        return True
    if parts[0]:
        return False
    return not _ROUTE_KEY.search(key) or os.path.isdir(f"/{parts[1]}")


def _local_path(path: str) -> str:
    if path.startswith("file://"):
        return unquote(urlsplit(path).path) or "/"
    return os.path.expanduser(re.sub(r"^\$(?:HOME|\{HOME\})(?=/|$)", "~", path))


def _command_text(arguments: Mapping[str, object]) -> str | None:
    match arguments.get("command") or arguments.get("cmd"), arguments.get("args"):
        case list(words), _:
            return shlex.join(map(str, words))
        case str(program), list(words):
            return f"{program} {shlex.join(map(str, words))}"
        case str(script), _:
            return script
    return None
