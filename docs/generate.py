"""Rewrite the parts of the manual that are generated from the code. `./dev docs` runs this.

A generated part is the text between the lines `<!-- generated: NAME -->` and `<!-- end -->`, on
any page in this folder. `PARTS` has the function that writes each NAME.
"""

import ast
import inspect
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from enum import StrEnum
from itertools import pairwise
from pathlib import Path
from typing import Any, get_args, get_origin

import msgspec
import typer

from agentkit.cli.app import COMMAND_GROUPS, build_app
from agentkit.commands import attention, send
from agentkit.commands.stats import ProviderStats
from agentkit.commands.status import Status
from agentkit.core.flags.flag import MOST_EVIDENCE, FlagKind
from agentkit.core.plan import edges
from agentkit.core.race import lineup
from agentkit.core.report import report
from agentkit.core.settings import Settings
from agentkit.core.states import FailureClass, RunState, TaskState
from agentkit.engine.modes import planner
from agentkit.engine.run import brief
from agentkit.engine.run.race.status import EntrantStatus
from agentkit.engine.run.status import RunStatus
from agentkit.engine.run.task_status import TaskStatus
from agentkit.engine.supervisor import notifier
from agentkit.git import command as git_command
from agentkit.git.remotes import issues
from agentkit.plans import context, source
from agentkit.procs import segments
from agentkit.providers import BUILT_IN
from agentkit.providers.base import Launch, Provider
from agentkit.providers.releases import releases_of
from agentkit.settings import file as settings_file
from agentkit.settings.schema import Key, dotted, format_value, is_user_only

PAGES = sorted(Path(__file__).parent.glob("*.md"))

_PART = re.compile(r"(?ms)^<!-- generated: (\S+) -->\n.*?^<!-- end -->$")
_EXPLAINED_ONCE = {"--json", "TASK", "TEXT", "[RUN]", "[RUN|TASK]"}
"""The parameters that the page explains above the list of commands."""


def commands() -> Iterator[str]:
    """List each command with its parameters, under the headings of `agentkit --help`."""
    root: Any = typer.main.get_command(build_app(None))
    explained_at: dict[str, str] = {}
    for heading, words in COMMAND_GROUPS.items():
        yield f"\n### {heading}\n"
        for word in words:
            for name, command in _runnable(word, root.commands[word]):
                yield _summary(name, command)
                yield from _parameters(name, command, explained_at)


def _runnable(name: str, command: Any) -> Iterator[tuple[str, Any]]:
    """Yield a command, unless it needs a subcommand, and then each of its subcommands."""
    subcommands = getattr(command, "commands", {})
    if not subcommands or command.invoke_without_command:
        yield name, command
    for word, subcommand in subcommands.items():
        yield f"{name} {word}", subcommand


def _summary(name: str, command: Any) -> str:
    arguments = [p.metavar for p in command.params if p.param_type_name == "argument"]
    first_paragraph = command.help.partition("\n\n")[0]
    return f"- **`{' '.join([name, *arguments])}`**: {_one_line(first_paragraph)}"


def _parameters(name: str, command: Any, explained_at: dict[str, str]) -> Iterator[str]:
    """List a command's parameters. One that an earlier command explains refers to that command."""
    repeated = defaultdict(list)
    for parameter in command.params:
        spelling = _spelling(parameter)
        if spelling in _EXPLAINED_ONCE:
            continue
        line = f"  - `{spelling}`: {_help(parameter)}"
        if line in explained_at:
            repeated[explained_at[line]].append(f"`{spelling}`")
        else:
            explained_at[line] = name
            yield line
    for earlier, spellings in repeated.items():
        yield f"  - {', '.join(spellings)}: See `{earlier}`."


def _help(parameter: Any) -> str:
    default = parameter.show_default
    if default is True:
        default = parameter.default
    if default:
        return f"{parameter.help} Default: `{default}`."
    return parameter.help


def _spelling(parameter: Any) -> str:
    """Return how a parameter is written, such as `[RUN]` or `-j, --jobs N`."""
    if parameter.param_type_name == "argument":
        return parameter.metavar
    flags = ", ".join(sorted([*parameter.opts, *parameter.secondary_opts], key=len))
    if parameter.is_flag:
        return flags
    if parameter.metavar:
        return f"{flags} {parameter.metavar}"
    choices = get_args(parameter.type_descriptor.annotation)
    return f"{flags} {'|'.join(choices)}"


def settings(section: type = Settings, table: Key = ()) -> Iterator[str]:
    """List each setting with its default and its meaning."""
    docstrings = _docstrings(section)
    for field in msgspec.structs.fields(section):
        key, kind = (*table, field.encode_name), field.type
        if get_origin(kind) is dict and _is_section(get_args(kind)[1]):
            yield from settings(get_args(kind)[1], (*key, "NAME"))
        elif _is_section(kind):
            yield from settings(kind, key)
        else:
            yield _setting(key, field.default, docstrings[field.name])


def _is_section(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, msgspec.Struct)


def _setting(key: Key, default: object, docstring: str) -> str:
    name = dotted(key)
    if default not in (None, msgspec.NODEFAULT) and "Default:" not in docstring:
        name += f" = {format_value(default)}"
    restriction = " *User only.*" if is_user_only(key) else ""
    return f"- `{name}`: {docstring}{restriction}"


def json_keys(struct: type) -> list[str]:
    """List a struct's own keys, without those that it inherits."""
    docstrings = _docstrings(struct)
    fields = (f for f in msgspec.structs.fields(struct) if f.name in struct.__annotations__)
    return [f"- `{field.encode_name}`: {docstrings[field.name]}" for field in fields]


def states(enum: type[StrEnum]) -> list[str]:
    docstrings = _docstrings(enum)
    return [f"- `{state}`: {docstrings[state.name]}" for state in enum]


def failure_classes() -> list[str]:
    retried = ", ".join(f"`{kind}`" for kind in FailureClass if kind.retried)
    final = ", ".join(f"`{kind}`" for kind in FailureClass if not kind.retried)
    return [f"- Retried: {retried}.", f"- Not retried: {final}."]


def limits() -> list[str]:
    log_tail = segments.LAST_KEPT * segments.SEGMENT_BYTES
    return [
        f"- A plan: {_size(source.MAX_BYTES)}, {source.MAX_TASKS:,} tasks, "
        f"{edges.MAX_DEPENDENCIES:,} dependencies and {source.MAX_DEPTH} levels of nesting.",
        f"- A planner's plan: {_size(planner._LARGEST_DRAFT)}.",
        f"- A label on GitHub: {issues.SEARCH_LIMIT - 1} open issues.",
        f"- A race: {lineup.MOST_ENTRANTS} entrants.",
        f"- A brief: {_size(brief.MAX_BYTES)}, with a warning above "
        f"{brief.WARN_LENGTH:,} characters.",
        f"- Context: {context.MAX_FOLDER_FILES} files from each folder. A file above "
        f"{_size(context.MAX_TEXT_BYTES)} is named in the brief, but not included.",
        f"- A worker's report: {_size(report.MAX_REPORT_BYTES)}.",
        f"- A message or an answer: {_size(send._MAX_BYTES)}.",
        f"- A settings file: {_size(settings_file._MAX_BYTES)}.",
        f"- A turn's log: the first {_size(segments.SEGMENT_BYTES)} and the last "
        f"{_size(log_tail)} are kept.",
        f"- What needs you: the latest {attention.MOST_LANDINGS:,} landings that are not accepted, "
        f"and {MOST_EVIDENCE} pieces of evidence for each flag.",
        f"- One git command: {git_command.TIME_LIMIT / 60:g} minutes.",
        f"- A `--notify` command: {notifier.TIME_LIMIT:g} seconds.",
    ]


def _size(count: int) -> str:
    for unit, size in (("MiB", 1 << 20), ("MB", 1_000_000), ("KiB", 1 << 10)):
        if count % size == 0:
            return f"{count // size} {unit}"
    return f"{count:,} bytes"


def abilities() -> list[str]:
    """Tabulate what each built-in provider can do."""
    columns = [_abilities_of(provider) for provider in BUILT_IN.values()]
    rows = [["", *(f"`{name}`" for name in BUILT_IN)], ["---"] * (len(columns) + 1)]
    for label in columns[0]:
        rows.append([label, *(_cell(column[label]) for column in columns)])
    return [f"| {' | '.join(row)} |" for row in rows]


def _abilities_of(provider: Provider) -> dict[str, Any]:
    """Return the provider's value for each row, by the row's label."""
    can, releases = provider.abilities, releases_of(provider)
    return {
        "Tested version": provider.tested_version,
        "Oldest version": releases.oldest if releases else None,
        "Home variable": f"`{provider.home_variable}`",
        "Resumes a session": can.resume,
        "Messages during a turn": can.messages,
        "Guard": can.guard,
        "Kept from stopping early": can.messages,  # only a hook that delivers them has a stop entry
        "Tokens": can.tokens,
        "Tokens during a turn": can.live_tokens,
        "Cost": can.cost,
        "`--model`": can.model,
        "`--effort`": ", ".join(provider.effort_levels),
        "`isolate`": can.isolate,
        "Compaction": provider.compaction(Launch(session="earlier")) is not None,
        "Read-only modes": can.read_only,
        "A list of tools": can.tools,
    }


def _cell(value: Any) -> str:
    if value is True:
        return "yes"
    return value or "no"


def _docstrings(cls: type) -> dict[str, str]:
    """Return the docstring under each attribute of a class. Python keeps them only in source."""
    (definition,) = ast.parse(inspect.getsource(cls)).body
    found = {}
    for statement, following in pairwise(definition.body):
        match statement, following:
            case (
                ast.AnnAssign(target=ast.Name(name)) | ast.Assign(targets=[ast.Name(name)]),
                ast.Expr(ast.Constant(str(text))),
            ):
                found[name] = _one_line(text)
    return found


def _one_line(text: str) -> str:
    return " ".join(text.split())


PARTS: dict[str, Callable[[], Iterable[str]]] = {
    "commands": commands,
    "settings": settings,
    "run-keys": lambda: json_keys(RunStatus),
    "task-keys": lambda: json_keys(TaskStatus),
    "entrant-keys": lambda: json_keys(EntrantStatus),
    "stats-keys": lambda: json_keys(ProviderStats),
    "status-keys": lambda: json_keys(Status),
    "flags": lambda: states(FlagKind),
    "run-states": lambda: states(RunState),
    "task-states": lambda: states(TaskState),
    "failure-classes": failure_classes,
    "limits": limits,
    "abilities": abilities,
}


def regenerated(page: str) -> str:
    """Return a page's text with each of its generated parts up to date."""

    def part(match: re.Match[str]) -> str:
        text = "\n".join(PARTS[match[1]]()).strip()
        return f"<!-- generated: {match[1]} -->\n\n{text}\n\n<!-- end -->"

    return _PART.sub(part, page)


def main() -> None:
    for page in PAGES:
        old = page.read_text()
        new = regenerated(old)
        if new != old:
            page.write_text(new)
            print(f"updated docs/{page.name}")


if __name__ == "__main__":
    main()
