"""The commands that look after the machine's side."""

import time
from collections import Counter
from typing import Annotated

import typer
from typer import Option

from agentkit import api
from agentkit.cli.render.output import Json, out
from agentkit.core.units import counted, duration, seconds, size

_COLOURS = {"ok": "green", "warning": "yellow", "error": "red"}
_NOUNS = {"logs": "log", "slot": "idle slot", "temporary": "temporary folder"}


def doctor(json: Json = False) -> None:
    """Find what would go wrong in a run, and how to fix it.

    It looks at git, settings, providers, logins, hooks, processes and disk.
    Exits 1 if something would stop a run.

    Example: agentkit doctor
    """
    diagnosis = api.doctor(out.project())
    if json:
        out.object(diagnosis)
    width = max(len(finding.check) for finding in diagnosis.checks)
    for finding in () if json else diagnosis.checks:
        status = (f"{finding.status:8}", _COLOURS[finding.status])
        out.line(status, (f"{finding.check:{width}}  ", "bold"), finding.message)
        if finding.fix:
            out.line(" " * (width + 10), ("fix: ", "cyan"), finding.fix)
    if not diagnosis.ok:
        raise typer.Exit(1)


def smoke(
    providers: Annotated[
        list[str] | None, Option("--provider", metavar="NAME", help="Default: all; repeatable.")
    ] = None,
    account: Annotated[str | None, Option(metavar="NAME", help="One of its logins.")] = None,
    model: Annotated[str | None, Option(metavar="NAME", help="The provider's model.")] = None,
    timeout: Annotated[str, Option(metavar="TIME", help="For each turn.")] = "2m",
    json: Json = False,
) -> None:
    """Make one tiny real turn with each provider, as a task would.

    It spends a few tokens, and leaves your repository alone.

    Example: agentkit smoke --provider codex
    """
    limit = seconds(timeout, "--timeout")
    results = []
    for result in api.smoke(
        out.project(), providers or (), account=account, model=model, timeout=limit
    ):
        results.append(result)
        if not json:
            _print_smoked(result)
    ok = all(result.ok for result in results)
    if json:
        out.object({"ok": ok, "results": results})
    if not ok:
        raise typer.Exit(1)


def _print_smoked(result: "api.Smoked") -> None:
    name = (":".join(filter(None, (result.provider, result.account))), "bold")
    if result.ok:
        out.line(
            ("ok      ", "green"),
            name,
            f"  {duration(result.seconds or 0)}, {counted(result.tokens, 'token')}",
        )
        out.warn(filter(None, [result.message]))
        return
    out.line(("failed  ", "red"), name, f"  {result.failure}: {result.message}")
    for line in result.log.splitlines()[-5:]:
        out.line(("        | ", "dim"), line)
    if result.hint:
        out.line(("        fix: ", "cyan"), result.hint)


def accounts(json: Json = False) -> None:
    """List each provider's accounts, and whether they can serve.

    `unknown` means that no login file was found; a keychain or an API key may serve.

    Example: agentkit accounts
    """
    found = api.accounts(out.project())
    if json:
        out.object({"accounts": found})
        return
    names = [":".join(filter(None, (each.provider, each.account))) for each in found]
    for name, each in zip(names, found, strict=True):
        state = each.state.replace("-", " ")
        facts = [each.home or "its usual home", *([counted(each.jobs, "job")] if each.jobs else [])]
        facts += [f"for {duration(each.cooling_until - time.time())}"] if each.cooling_until else []
        colour = "green" if each.state == "logged-in" else "yellow"
        out.line(
            (f"{name:{max(map(len, names))}}  ", "bold"),
            (f"{state:13} ", colour),
            (", ".join(facts), "dim"),
        )
    if not found:
        out.line("No agent CLI is on PATH.")


def gc(
    older_than: Annotated[str, Option(metavar="TIME", help="Keep what is newer.")] = "7d",
    dry_run: Annotated[bool, Option("--dry-run", help="List it; remove nothing.")] = False,
    json: Json = False,
) -> None:
    """Remove old logs, idle slots and temporary folders.

    Work that has not landed is kept: only `discard` drops it.

    Example: agentkit gc --older-than 2d --dry-run
    """
    age = 0 if older_than == "0" else seconds(older_than, "--older-than")
    swept = api.gc(out.project(), age, dry_run=dry_run)
    if json:
        out.object(swept)
        return
    for line in swept.saved:
        out.line(line)
    for removal in swept.removed if dry_run else ():
        out.line((f"{size(removal.bytes):>9}  ", "dim"), removal.path)
    kinds = Counter(removal.kind for removal in swept.removed)
    what = ", ".join(counted(number, _NOUNS[kind]) for kind, number in kinds.items())
    verb = "Would free" if dry_run else "Freed"
    out.line(f"{verb} {size(swept.bytes_freed)}: {what}." if what else "Nothing to remove.")
