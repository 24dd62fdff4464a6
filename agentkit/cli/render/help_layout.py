"""The layout of `--help`. Contexts and formatters are `Any`: Typer keeps their types private."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

from agentkit.cli.plain_values import skip_validators
from agentkit.cli.render.output import out
from agentkit.core.errors import UsageError

_EXAMPLE = "Example: "


class Command(TyperCommand):
    """A command whose help shows each `metavar` as written, and options under headings."""

    def get_params(self, ctx: Any) -> list[Any]:
        return skip_validators(super().get_params(ctx))

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = [param for param in self.params if isinstance(param, TyperArgument)]
        return ["[OPTIONS]", *(argument.metavar or "" for argument in arguments)]

    def format_help_text(self, ctx: Any, formatter: Any) -> None:
        _write_description(self.help, formatter)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for param in self.get_params(ctx):
            if isinstance(param, TyperArgument):
                row = (param.metavar or "", _argument_help(param))
                sections.setdefault("Arguments", []).append(row)
            elif record := param.get_help_record(ctx):
                heading = param.rich_help_panel if isinstance(param, TyperOption) else None
                sections.setdefault(heading or "Options", []).append(record)
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows)


class Group(TyperGroup):
    """A group that lists its commands under headings, and suggests one for an unknown word."""

    headings: ClassVar[Mapping[str, Sequence[str]]] = {}
    """The commands under each heading. Without headings, the commands are in one list."""

    def get_params(self, ctx: Any) -> list[Any]:
        return skip_validators(super().get_params(ctx))

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not (args or self.invoke_without_command or ctx.resilient_parsing):
            hint = f"add one of: {', '.join(self.commands)}"
            raise UsageError("usage", f"{ctx.command_path} needs a command", hint)
        return super().parse_args(ctx, args)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] in self.commands or args[0].startswith("-") or ctx.resilient_parsing:
            return super().resolve_command(ctx, args)
        from agentkit.cli.suggestions import unknown_command  # only a mistake needs it

        out.project_if_any()  # the hint repeats the user's arguments, so mask the project's secrets
        raise unknown_command(self, ctx, args)

    def format_help_text(self, ctx: Any, formatter: Any) -> None:
        _write_description(self.help, formatter)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        headings = self.headings or {"Commands": list(self.commands)}
        for heading, names in headings.items():
            rows = [(name.ljust(width), _first_sentence(self.commands[name])) for name in names]
            with formatter.section(heading):
                formatter.write_dl(rows)


def _first_sentence(command: Any) -> str:
    """Return the first sentence of a command's help in full. Typer would cut it to the line."""
    return str(command.get_short_help_str(limit=len(command.help or "")))


def _argument_help(argument: TyperArgument) -> str:
    text = argument.help or ""
    if isinstance(argument.show_default, str):
        text += f" Default: {argument.show_default}."
    return text.strip()


def _write_description(text: str | None, formatter: Any) -> None:
    with formatter.indentation():
        for paragraph in inspect.cleandoc(text or "").split("\n\n"):
            formatter.write_paragraph()
            if paragraph.startswith(_EXAMPLE):
                paragraph = f"\b\n{paragraph}"  # \b turns wrapping off, so it can be copied
            formatter.write_text(paragraph)
