"""How `--help` is laid out. Contexts and formatters are of types that Typer keeps private."""

import inspect
from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

_EXAMPLE = "Example: "


class Command(TyperCommand):
    """Arguments are shown as their `metavar` is written, and options under their headings."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [
            "[OPTIONS]",
            *(p.metavar or "" for p in self.params if isinstance(p, TyperArgument)),
        ]

    def format_help_text(self, ctx: Any, formatter: Any) -> None:
        _describe(self.help, formatter)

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
    """A command's first sentence is wrapped where it does not fit, never cut."""

    def format_help_text(self, ctx: Any, formatter: Any) -> None:
        _describe(self.help, formatter)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        rows = [
            (name, command.get_short_help_str(limit=len(command.help or "")))
            for name, command in self.commands.items()
            if not command.hidden
        ]
        with formatter.section("Commands"):
            formatter.write_dl(rows)


def _argument_help(argument: TyperArgument) -> str:
    default = f"Default: {argument.show_default}." if isinstance(argument.show_default, str) else ""
    return f"{argument.help or ''} {default}".strip()


def _describe(text: str | None, formatter: Any) -> None:
    with formatter.indentation():
        for paragraph in inspect.cleandoc(text or "").split("\n\n"):
            formatter.write_paragraph()
            # After \b nothing is wrapped, so that an example can be copied.
            formatter.write_text(
                f"\b\n{paragraph}" if paragraph.startswith(_EXAMPLE) else paragraph
            )
