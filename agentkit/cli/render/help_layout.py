"""The layout of `--help`. Contexts and formatters are `Any`: Typer keeps their types private."""

import inspect
from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

_EXAMPLE = "Example: "


class Command(TyperCommand):
    """A command whose help shows each `metavar` as written, and options under headings."""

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
    """A group whose help wraps each command's first sentence, where Typer would cut it."""

    def format_help_text(self, ctx: Any, formatter: Any) -> None:
        _write_description(self.help, formatter)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        rows = [
            (name, command.get_short_help_str(limit=len(command.help or "")))
            for name, command in self.commands.items()
            if not command.hidden
        ]
        with formatter.section("Commands"):
            formatter.write_dl(rows)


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
