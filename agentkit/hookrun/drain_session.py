"""The drain hook in the user's own session: deliver the news of the runs that the session started.

The shell script `hooks/drain-session` starts it only if the session has a flag.
"""

import os
import sys
from collections.abc import Callable

from agentkit.core.errors import AgentkitError
from agentkit.engine.project.caller import Caller, News
from agentkit.engine.project.project import Project
from agentkit.hookrun import news_text
from agentkit.hookrun.drain_call import MAX_ANSWER_BYTES, parse_call
from agentkit.hosts.session_flags import SessionFlags
from agentkit.providers.calling_session import Session, session_named


def main(provider: str, step: str) -> None:
    """Answer the hook call on stdin. `step` is a `HookEntry.step`."""
    call = parse_call(provider, sys.stdin.buffer.read())
    session = session_named(provider, call.session)
    if session is None or call.from_subagent or call.is_shutdown:
        return
    if step != "stop":
        _deliver(session, call.inject)
    elif not call.follows_blocked_stop:  # a provider drops a block that is one too many
        _deliver(session, call.inject_at_stop)


def _deliver(session: Session, send: Callable[[str], None]) -> None:
    """Pass the session's news to `send`. It counts as told only once that has succeeded."""
    flags = SessionFlags(session, os.environ)
    with flags.lock():
        paragraphs = [news_text.OPENING]
        told: list[tuple[Caller, list[News]]] = []
        complete = []
        for run_id, checkout in flags.checkouts().items():
            try:
                caller = Caller(Project(checkout), run_id, session)
                news = caller.news()
                texts = news_text.describe(caller.project, run_id, news)
            except AgentkitError:  # the repository or the run is gone
                flags.clear(run_id)
                continue
            count = _count_that_fit(paragraphs, texts)
            paragraphs += texts[:count]
            told.append((caller, news[:count]))
            if count == len(news):
                complete.append(run_id)

        if len(paragraphs) > 1:
            send("\n\n".join(paragraphs))
        for caller, news in told:
            caller.mark_told(news)
        for run_id in complete:
            flags.clear(run_id)


def _count_that_fit(paragraphs: list[str], more: list[str]) -> int:
    """Return how many of `more` can be added. The rest waits for the next call."""
    for count in range(len(more)):
        text = "\n\n".join([*paragraphs, *more[: count + 1]])
        if len(text.encode(errors="replace")) > MAX_ANSWER_BYTES:
            return count
    return len(more)


if __name__ == "__main__":
    main(*sys.argv[1:])
