"""`agentkit smoke`: try each provider with one tiny turn."""

from typing import Annotated

import typer
from typer import Option

from agentkit import api
from agentkit.cli.arguments import Json
from agentkit.cli.render.output import out
from agentkit.core.units import counted, format_duration, parse_duration


def smoke(
    providers: Annotated[
        list[str] | None,
        Option(
            "--provider",
            metavar="NAME",
            help="Test this provider. Repeatable. Default: every provider that is on PATH or "
            "in the settings.",
        ),
    ] = None,
    account: Annotated[
        str | None, Option(metavar="NAME", help="Test this account of the provider.")
    ] = None,
    model: Annotated[
        str | None, Option(metavar="NAME", help="Use this model of the provider.")
    ] = None,
    timeout: Annotated[
        str, Option(metavar="TIME", help="Wait this long for each provider.")
    ] = "2m",
    json: Json = False,
) -> None:
    """Test each provider with a tiny real task.

    The test uses a few tokens. It runs in a temporary repository, and does not change yours.

    Example: agentkit smoke --provider codex
    """
    limit = parse_duration(timeout, "--timeout")
    results = []
    turns = api.smoke(out.project(), providers or (), account=account, model=model, timeout=limit)
    for result in turns:
        results.append(result)
        if not json:
            _print_result(result)
    ok = all(result.ok for result in results)
    if json:
        out.object({"ok": ok, "results": results})
    if not ok:
        raise typer.Exit(1)


def _print_result(result: "api.Smoked") -> None:
    name = (":".join(filter(None, (result.provider, result.account))), "bold")
    if result.ok:
        out.line(
            ("ok      ", "green"),
            name,
            f"  {format_duration(result.seconds or 0)}, {counted(result.tokens, 'token')}",
        )
        if result.message:
            out.warn([result.message])
        return
    out.line(("failed  ", "red"), name, f"  {result.failure}: {result.message}")
    for line in result.log.splitlines()[-5:]:
        out.line(("        | ", "dim"), line)
    if result.hint:
        out.line(("        fix: ", "cyan"), result.hint)
