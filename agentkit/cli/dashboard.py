"""The commands that serve the dashboard, and let other tools read its counts."""

import time
from json import dumps
from typing import Annotated

from typer import Option

from agentkit import api
from agentkit.cli.render.output import Json, out
from agentkit.core.units import counted, duration

Port = Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes any that is free.")]


def dash(port: Port = 7331, json: Json = False) -> None:
    """Serve a page on 127.0.0.1 that shows and steers runs.

    Whoever has the address that it prints can do all that the page can. Ctrl-C leaves runs going.

    Example: agentkit dash --port 7400
    """
    from agentkit.dash.server import serve

    serve(out.project(), port, lambda url: _hand_over(dumps({"url": url}) if json else url))


def enable(json: Json = False) -> None:
    """Let other tools read a run's counts and states, and print their token.

    Example: agentkit bridge enable
    """
    bridge = api.Bridge(out.project())
    token, url = bridge.enable(), bridge.status().url
    if json:
        _hand_over(dumps({"enabled": True, "token": token, "url": url}))
        return
    where = url or f"{api.FEED_PATH}, once `agentkit dash` is running"
    out.line(f"The bridge is on. This token reads {where}:")
    _hand_over(token)


def disable(json: Json = False) -> None:
    """Shut other tools out. Their token is void from now on.

    Example: agentkit bridge disable
    """
    api.Bridge(out.project()).disable()
    status(json)


def status(json: Json = False) -> None:
    """Show whether the bridge is on, and when a reader last came.

    Example: agentkit bridge status
    """
    standing = api.Bridge(out.project()).status()
    if json:
        out.object(standing)
        return
    ago = standing.last_read and duration(max(time.time() - standing.last_read, 0))
    out.line(("bridge     ", "dim"), ("on", "green") if standing.enabled else "off")
    out.line(("last read  ", "dim"), f"{ago} ago" if ago else "never")
    out.line(("feed       ", "dim"), standing.url or "no dashboard is running")


def health(json: Json = False) -> None:
    """Ask the running dashboard for the bridge's view, and print it.

    Example: agentkit bridge health --json
    """
    feed = api.Bridge(out.project()).health()
    if json:
        out.object(feed)
        return
    facts = {
        "run": f"{feed.run} {feed.state}, {duration(feed.elapsed)}" if feed.run else "none yet",
        "supervisor": feed.health or "none",
        "tasks": ", ".join(f"{n} {state}" for state, n in feed.counts.items() if n) or "none",
        "open": counted(feed.questions, "question"),
        "spent": counted(feed.tokens, "token"),
    }
    for name, fact in facts.items():
        out.line((f"{name:11}", "dim"), fact)


def _hand_over(line: str) -> None:
    """The masker would hide a token, which is here to be read. All of the line is agentkit's."""
    out.write(line + "\n")
