"""`agentkit bridge`: let other tools read the dashboard's status feed."""

import time
from json import dumps

from agentkit import api
from agentkit.cli.arguments import Json
from agentkit.cli.group import Group
from agentkit.cli.render.output import out
from agentkit.core.units import counted, format_duration


def enable(json: Json = False) -> None:
    """Turn the status feed on, and print its access token.

    `agentkit dash` serves the feed, which gives other tools a run's state and task counts.

    Example: agentkit bridge enable
    """
    switch = api.Bridge(out.project())
    token = switch.enable()
    url = switch.status().url
    if json:
        _print_unmasked(dumps({"enabled": True, "token": token, "url": url}))
        return
    where = url or f"{api.FEED_PATH}, once `agentkit dash` is running"
    out.line(f"The status feed is on. Use this token to read {where}:")
    _print_unmasked(token)


def disable(json: Json = False) -> None:
    """Turn the status feed off, and revoke its access token.

    Example: agentkit bridge disable
    """
    api.Bridge(out.project()).disable()
    status(json)


def status(json: Json = False) -> None:
    """Show whether the status feed is on, and when it was last read.

    Example: agentkit bridge status
    """
    current = api.Bridge(out.project()).status()
    if json:
        out.object(current)
        return
    last_read = "never"
    if current.last_read:
        last_read = f"{format_duration(max(time.time() - current.last_read, 0))} ago"
    out.line(("feed       ", "dim"), ("on", "green") if current.enabled else "off")
    out.line(("last read  ", "dim"), last_read)
    out.line(("address    ", "dim"), current.url or "no dashboard is running")


def health(json: Json = False) -> None:
    """Read the status feed from the running dashboard, and print it.

    Example: agentkit bridge health --json
    """
    feed = api.Bridge(out.project()).health()
    if json:
        out.object(feed)
        return
    facts = {
        "run": f"{feed.run} {feed.state}, {format_duration(feed.elapsed)}"
        if feed.run
        else "none yet",
        "process": feed.health or "none",
        "tasks": ", ".join(f"{n} {state}" for state, n in feed.counts.items() if n) or "none",
        "waiting": counted(feed.questions, "open question"),
        "used": counted(feed.tokens, "token"),
    }
    for name, fact in facts.items():
        out.line((f"{name:11}", "dim"), fact)


def _print_unmasked(line: str) -> None:
    """Print a line with the token, which the masker would hide. No part of it is user text."""
    out.write(line + "\n")


bridge = Group(
    "Turn the status feed for other tools on or off.",
    {"enable": enable, "disable": disable, "status": status, "health": health},
)
