"""Suggest the command that the user meant: for a typo, or for another tool's word for it.

Commands and contexts are `Any`: Typer keeps their types private.
"""

import shlex
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

from typer.core import TyperArgument

from agentkit.core.errors import UsageError

_OTHER_WORDS: dict[str, dict[str, tuple[str, ...]]] = {
    "": {
        "init": ("setup", "install"),
        "tasks": ("list", "ls", "todo"),
        "run": ("start", "exec", "execute", "go"),
        "status": ("ps", "jobs", "progress"),
        "wait": ("watch", "follow"),
        "show": ("info", "inspect", "describe", "view"),
        "logs": ("log", "tail", "output"),
        "send": ("tell", "message", "steer"),
        "answer": ("reply",),
        "cancel": ("stop", "kill", "abort"),
        "resume": ("retry", "continue", "restart", "rerun", "unpause"),
        "land": ("merge", "apply"),
        "review --accept": ("approve", "accept"),
        "discard": ("drop", "delete", "rm", "remove", "reject"),
        "revert": ("undo", "rollback"),
        "dash": ("dashboard", "ui", "web", "serve"),
        "why": ("blame",),
        "stats": ("statistics", "usage", "cost"),
        "doctor": ("diagnose", "health"),
        "doctor --checks": ("check", "test"),
        "gc": ("clean", "cleanup", "prune"),
        "accounts": ("login", "auth", "providers", "agents"),
        "config show": ("settings",),
        "hooks uninstall": ("uninstall",),
        "--version": ("version",),
    },
    "config": {"show": ("list", "ls", "get"), "set": ("edit", "change"), "set --add": ("add",)},
    "hooks": {"status": ("list", "ls", "show"), "install": ("add",), "uninstall": ("remove", "rm")},
    "mcp": {"": ("serve", "start", "run"), "install": ("add",), "uninstall": ("remove", "rm")},
    "pr": {"create": ("open", "new")},
    "bridge": {"enable": ("on", "start"), "disable": ("off", "stop")},
    "cluster": {"hosts": ("list", "ls", "status"), "worker": ("join", "host")},
}
"""For each group of commands: a command, and the words that users try in its place."""

_WITHOUT_ARGUMENTS = {
    "start": "run --all",
    "go": "run --all",
    "retry": "resume TASK",
    "rerun": "resume TASK",
    "merge": "land TASK",
    "apply": "land TASK",
    "approve": "review",
    "accept": "review",
}
"""What to suggest for a word that is given alone, where the usual command needs more."""


def unknown_command(group: Any, context: Any, typed: Sequence[str]) -> UsageError:
    """Return the error for arguments whose first word is not one of the group's commands."""
    prefix = context.command_path
    arguments = [argument for argument in typed[1:] if argument != "--json"]
    meant = _meant(group, context, typed[0].lower(), arguments)
    hint = f"`{prefix} --help` lists the commands"
    if meant is not None:
        hint = f"did you mean `{shlex.join([*prefix.split(), *meant])}`?"
    return UsageError("usage", f"{prefix} has no command {typed[0]!r}", hint)


def _meant(group: Any, context: Any, word: str, arguments: Sequence[str]) -> list[str] | None:
    """Return the words to type after the group's name, or None if no command is similar."""
    commands = {name: name for name in group.commands} | {"help": "--help"}
    group_name = context.info_name if context.parent else ""
    for command, words in _OTHER_WORDS.get(group_name, {}).items():
        commands |= dict.fromkeys(words, command)
    nearest = get_close_matches(word, commands, cutoff=0.65)
    if not nearest:
        return None
    with_swapped_letters = [near for near in nearest if sorted(near) == sorted(word)]
    word = (with_swapped_letters or nearest)[0]
    if word == "help":
        return [*(name for name in arguments[:1] if name in group.commands), "--help"]
    if not (arguments or group_name) and word in _WITHOUT_ARGUMENTS:
        return _WITHOUT_ARGUMENTS[word].split()
    return _with_arguments(group, context, commands[word].split(), arguments)


def _with_arguments(
    group: Any, context: Any, meant: list[str], arguments: Sequence[str]
) -> list[str]:
    """Return the command's words, followed by the user's arguments if it accepts them all."""
    command, options = group, list(meant)
    while options and options[0] in getattr(command, "commands", {}):
        command = command.commands[options.pop(0)]
    if command is group:
        return meant
    if hasattr(command, "commands"):
        return [*meant, *arguments]
    positional = [param for param in command.params if isinstance(param, TyperArgument)]
    if not arguments:
        return [*meant, *(param.metavar or "" for param in positional if param.required)]
    if _accepts(command, context, [*options, *arguments]):
        return [*meant, *arguments]
    # Without one of its arguments, such as a task or `--dry-run`, a command could do much more.
    return [*meant[: len(meant) - len(options)], "--help"]


def _accepts(command: Any, context: Any, arguments: list[str]) -> bool:
    parser = command.make_parser(command.context_class(command, parent=context))
    try:
        _, left_over, _ = parser.parse_args(arguments)
    except Exception:  # noqa: BLE001 (the parser's error classes are private)
        return False
    return not left_over
