"""`agentkit config`: show and change settings."""

from typing import Annotated

from typer import Argument, Option

from agentkit.cli.arguments import Json
from agentkit.cli.group import Group
from agentkit.cli.render.output import out


def show(json: Json = False) -> None:
    """List the current settings, and where each value comes from.

    Example: agentkit config show
    """
    # Imported here, since `--help` does not need them.
    from agentkit.engine.project.detected_settings import effective_settings
    from agentkit.settings import rows
    from agentkit.settings.schema import format_value

    loaded = out.project().loaded
    found = rows(effective_settings(out.project()))
    if json:
        settings = {row.key: {"value": row.value, "source": row.source} for row in found}
        out.object({"settings": settings, "warnings": loaded.warnings})
        return
    out.warn(loaded.warnings)
    for row in found:
        value = "(unset)" if row.value is None else format_value(row.value)
        text = f"{row.key} = {value}"
        colour = "dim" if row.source == "default" else ""
        out.line((f"{text:50}", colour), (f"  # {row.source}", "dim"))


def set_(
    key: Annotated[str, Argument(metavar="KEY", help="The setting's name, such as run.jobs.")],
    value: Annotated[
        str,
        Argument(
            metavar="VALUE", help="The new value: text, a number, true or false, or a TOML array."
        ),
    ],
    user: Annotated[
        bool,
        Option(
            "--user",
            help="Change your user settings, which apply to all your repositories, instead of "
            ".agentkit.toml.",
        ),
    ] = False,
    add: Annotated[
        bool, Option("--add", help="Add the value to a list instead of replacing the list.")
    ] = False,
    json: Json = False,
) -> None:
    """Change one setting.

    The comments in the settings file are kept.

    Example: agentkit config set run.checks '["pytest -q"]'
    """
    from agentkit.settings.edit import set_value  # tomlkit is slow to import

    project = out.project()
    file = set_value(project.repo.checkout, project.env, key, value, user=user, add=add)
    if json:
        out.object({"key": key, "file": str(file)})
    else:
        out.line(f"Set {key} in {file}.")


config = Group("Show and change settings.", {"show": show, "set": set_})
