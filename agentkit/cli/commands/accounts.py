"""`agentkit accounts`: list the providers' accounts."""

import time

from agentkit import api
from agentkit.cli.arguments import Json
from agentkit.cli.render.output import out
from agentkit.core.units import counted, format_duration


def accounts(json: Json = False) -> None:
    """List each provider's accounts, and whether they are logged in.

    `unknown` means that no login was found. The account may still work with a keychain or an
    API key.

    Example: agentkit accounts
    """
    found = api.accounts(out.project())
    if json:
        out.object({"accounts": found})
        return
    names = [":".join(filter(None, (each.provider, each.account))) for each in found]
    for name, each in zip(names, found, strict=True):
        state = each.state.replace("-", " ")
        facts = [each.home or "default home folder"]
        if each.jobs:
            facts.append(f"at most {counted(each.jobs, 'job')}")
        if each.cooling_until:
            facts.append(f"usable again in {format_duration(each.cooling_until - time.time())}")
        if each.payer:
            facts.append(each.payer)
        colour = "green" if each.state == "logged-in" else "yellow"
        out.line(
            (f"{name:{max(map(len, names))}}  ", "bold"),
            (f"{state:13} ", colour),
            (", ".join(facts), "dim"),
        )
    if any(each.state == "unknown" for each in found):
        out.line("unknown: no login was found; `agentkit smoke` tests whether a login works")
    if not found:
        out.line("No agent CLI is on PATH.")
