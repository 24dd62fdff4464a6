"""Check that an installed agent CLI knows the flags that agentkit passes to it.

The flags come from the provider's own commands. No probe has a prompt, so none reaches a model.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from typing import Any, NamedTuple

from msgspec.structs import fields

from agentkit.commands.doctor.symptom import Symptom
from agentkit.core import layout
from agentkit.core.errors import UsageError
from agentkit.core.units import counted
from agentkit.engine.project.cli_probes import probe
from agentkit.engine.project.project import Project
from agentkit.providers.base import Launch, Provider

_HELP_SECONDS = 30.0
_FLAG = re.compile(r"(?<![\w-])--?[A-Za-z][\w-]*")
_MADE_UP_FLAG = "--agentkit-made-up-flag"


class Flag(NamedTuple):
    """A flag, and the command that takes it."""

    command: tuple[str, ...]
    """The program, with any subcommand."""
    name: str


def examine_flags(project: Project, provider: Provider, fix: str) -> Symptom:
    """Name the flags that the CLI does not know. `fix` says how to get a version that does."""
    check, flags = f"{provider.name} flags", flags_of(provider)
    commands = list(dict.fromkeys(flag.command for flag in flags))
    replies = probe(project, [(*command, "--help") for command in commands], _HELP_SECONDS)
    listed: set[Flag] = set()
    for command, reply in zip(commands, replies, strict=True):
        names = _FLAG.findall(reply.output)
        if not (reply.succeeded and names):
            message = f"not checked, because `{' '.join(command)} --help` listed no flags"
            return Symptom(check, "warning", message, fix)
        listed.update(Flag(command, name) for name in names)
    unknown = _refused(project, {flag: word for flag, word in flags.items() if flag not in listed})
    if not unknown:
        return Symptom(check, "ok", f"knows the {counted(len(flags), 'flag')} that agentkit uses")
    names = [f"`{' '.join(flag.command)} {flag.name}`" for flag in unknown]
    message = f"a turn that needs one of these unknown flags will fail: {', '.join(names)}"
    return Symptom(check, "warning", message, fix)


def flags_of(provider: Provider) -> dict[Flag, str]:
    """Return each flag in the provider's commands, with a word that uses it: `--name=value`."""
    flags: dict[Flag, str] = {}
    for argv in _commands(provider):
        if provider.program not in argv:
            continue
        after_program = argv[argv.index(provider.program) + 1 :]
        words = list(takewhile(lambda word: word != "--", after_program))
        command = (provider.program, *takewhile(str.isalpha, words))
        for word in words:
            if found := _FLAG.match(word):
                flags.setdefault(Flag(command, found[0]), word)
    return flags


def _refused(project: Project, unlisted: dict[Flag, str]) -> list[Flag]:
    """Return the flags that the CLI does not know, among those that its help leaves out.

    Each is passed before a made-up flag, so the CLI stops with an error. If that error is about the
    made-up flag alone, the first flag is only hidden. The made-up flag is given twice, because
    the first flag may take one as its value.
    """
    trials = [(*flag.command, word, *[_MADE_UP_FLAG] * 2) for flag, word in unlisted.items()]
    refused = []
    for flag, reply in zip(unlisted, probe(project, trials, _HELP_SECONDS), strict=True):
        errors = [line for line in reply.output.splitlines() if _MADE_UP_FLAG[2:] in line]
        if not errors or flag.name.lstrip("-") in re.findall(r"\w[\w-]*", errors[0]):
            refused.append(flag)
    return refused


def _commands(provider: Provider) -> Iterator[list[str]]:
    """Yield the commands for a turn, a window and a compaction, with each option in turn."""
    for launch in _launches(provider):
        with suppress(UsageError):  # the provider lacks this option
            yield provider.argv(launch)
        with suppress(UsageError):
            yield provider.interface(launch, layout.BRIEF)
    if compaction := provider.compaction(Launch(session="session")):
        yield compaction.argv


def _launches(provider: Provider) -> list[Launch]:
    """Return a launch for each option. A new switch or text in `Launch` needs no line here."""
    samples: dict[type, Any] = {bool: True, str: "text"}
    simple = [field for field in fields(Launch) if field.type in samples]
    return [
        Launch(),
        Launch(model="model", session="session"),
        Launch(effort=next(iter(provider.effort_levels), None)),
        Launch(tools=("tool",)),
        Launch(max_cost=1),
        *(Launch(**{field.name: samples[field.type]}) for field in simple),
    ]
