"""Counting a window's usage from session files, in the shapes that the pinned CLIs write."""

import json
import os
from datetime import UTC, datetime
from urllib.parse import quote

import pytest

from agentkit.providers import BUILT_IN
from agentkit.providers.base import Usage
from agentkit.providers.sessions import SESSION_LOGS

BEFORE, OPENED, AFTER = 1000, 2000, 3000


def iso(time):
    return datetime.fromtimestamp(time, UTC).isoformat()


def claude(home, cwd, name, time):
    usage = {"input_tokens": 60, "cache_creation_input_tokens": 10, "output_tokens": 10}
    message = {"id": name, "usage": usage | {"cache_read_input_tokens": 30}}
    record = {"type": "assistant", "cwd": str(cwd), "timestamp": iso(time), "message": message}
    return home / f"projects/{cwd.name}/s.jsonl", [record]


def codex(home, cwd, name, time):
    usage = {"input_tokens": 100, "cached_input_tokens": 30, "output_tokens": 10}
    payloads = {
        "session_meta": {"cwd": str(cwd)},
        "token_usage_record": {"response_id": name, "usage": usage},
    }
    records = [{"type": k, "timestamp": iso(time), "payload": v} for k, v in payloads.items()]
    return home / f"sessions/2027/01/01/{cwd.name}.jsonl", records


def grok(home, cwd, name, time):
    usage = {"inputTokens": 100, "cachedReadTokens": 30, "outputTokens": 10}
    update = {"prompt_id": name, "usage": usage}
    record = {"params": {"update": update, "_meta": {"agentTimestampMs": time * 1000}}}
    return home / "sessions" / quote(str(cwd), safe="") / "s/updates.jsonl", [record]


def pi(home, cwd, name, time):
    usage = {"input": 60, "cacheWrite": 10, "cacheRead": 30, "output": 10}
    entries = ({"id": "s", "cwd": str(cwd)}, {"id": name, "message": {"usage": usage}})
    return home / f"{cwd.name}/s.jsonl", [each | {"timestamp": iso(time)} for each in entries]


def copilot(home, cwd, name, time):
    usage = {"inputTokens": 100, "cacheReadTokens": 30, "outputTokens": 10, "cost": 1}
    data = {
        "session.start": {"context": {"cwd": str(cwd)}},
        "session.usage_record": {"usage": usage},
    }
    records = [{"type": k, "id": name, "timestamp": iso(time), "data": v} for k, v in data.items()]
    return home / f"session-state/{cwd.name}/events.jsonl", records


def gemini(home, cwd, name, time):
    projects = {str(cwd.with_name(each)): each for each in ("1", "10")}
    (home / ".gemini").mkdir(parents=True, exist_ok=True)
    (home / ".gemini/projects.json").write_text(json.dumps({"projects": projects}))
    tokens = {"input": 100, "cached": 30, "output": 7, "thoughts": 3}
    record = {"id": name, "timestamp": iso(time), "tokens": tokens}
    return home / f".gemini/tmp/{cwd.name}/chats/s.jsonl", [record]


def opencode(home, cwd, name, time):
    tokens = {"input": 60, "output": 7, "reasoning": 3, "cache": {"write": 10, "read": 30}}
    folder = home if cwd.name == "1" else home.with_name("other")
    return folder / "usage.jsonl", [{"id": name, "timestamp": iso(time), "tokens": tokens}]


class Sessions:
    """A CLI's home, where each request used 80 tokens, and a window in the worktree `1`."""

    def __init__(self, base, shape):
        self._base, self._shape = base, shape
        self.log = SESSION_LOGS[shape.__name__](base / "home", base / "1", OPENED)

    def request(self, name, time=AFTER, worktree="1"):
        file, records = self._shape(self._base / "home", self._base / worktree, name, time)
        file.parent.mkdir(parents=True, exist_ok=True)
        append(file, *records)
        return file


def append(file, *records):
    with file.open("a") as log:
        log.writelines(json.dumps(record) + "\n" for record in records)


@pytest.fixture(params=[claude, codex, grok, pi, copilot, gemini, opencode])
def sessions(request, tmp_path):
    return Sessions(tmp_path.resolve(), request.param)


def test_every_built_in_provider_has_a_reader():
    assert SESSION_LOGS.keys() == BUILT_IN.keys()


def test_only_the_windows_requests_count_and_each_once(sessions):
    assert sessions.log.read() == Usage()
    sessions.request("earlier turn", BEFORE)
    sessions.request("another task", worktree="10")
    assert sessions.log.read() == Usage()

    for name in ("first", "first", "second"):
        sessions.request(name)

    assert sessions.log.read() == sessions.log.read() == Usage(160, measured=True)


def test_a_half_written_line_counts_when_it_is_complete(sessions):
    file = sessions.request("first")
    whole = file.read_bytes()
    file.write_bytes(whole[:-20])
    assert sessions.log.read() == Usage()

    file.write_bytes(whole)

    assert sessions.log.read().tokens == 80


def test_damaged_and_overlong_lines_are_skipped(sessions):
    with sessions.request("first").open("ab") as file:
        file.write(b'\xff\n[]\n{"type": 1}\n' + b"[" * 5000 + b"\n" + b"x" * (9 << 20) + b"\n")
    sessions.request("second")

    assert sessions.log.read().tokens == 160


def test_a_named_pipe_is_not_read(sessions):
    file = sessions.request("first")
    file.unlink()
    os.mkfifo(file)

    assert sessions.log.read() == Usage()


def test_claude_codes_totals_give_the_windows_share_of_the_cost(tmp_path):
    def totals(tokens, cost):
        models = {"m": {"inputTokens": tokens, "cacheReadInputTokens": 999}}
        return {"type": "cost-state", "startTime": 1, "totalCostUSD": cost, "modelUsage": models}

    sessions = Sessions(tmp_path.resolve(), claude)
    append(sessions.request("earlier turn", BEFORE), totals(80, 0.25))
    file = sessions.request("first")
    assert sessions.log.read() == Usage(80, measured=True)

    append(file, totals(200, 1.0), totals(200, 1.0))

    assert sessions.log.read() == Usage(120, 0.75, measured=True)


def test_groks_subagents_are_in_their_parents_usage(tmp_path):
    sessions = Sessions(tmp_path.resolve(), grok)
    summary = sessions.request("first").with_name("summary.json")
    summary.write_text('{"session_kind": "subagent"}')

    assert sessions.log.read() == Usage()
