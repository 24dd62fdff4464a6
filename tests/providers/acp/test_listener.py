"""How an ACP agent's permission requests and late updates are handled."""

import asyncio

import pytest
from acp import schema

from agentkit.ledger.guard_rules import load_guard
from agentkit.providers.acp.listener import Listener
from agentkit.providers.acp.meter import Meter


class Client:
    """A listener, with the events that it emits and a count of the prompts that it cancels."""

    def __init__(self, *, read_only=False):
        self.events, self.cancels = [], 0
        self.listener = Listener(self._cancel, read_only=read_only)
        self.listener.meter = Meter("mine", "s1")

    def in_turn(self, work):
        with self.listener.turn(self.events.append, load_guard(None)):
            return asyncio.run(work)

    def ask(self, command, *kinds, kind="execute"):
        call = schema.ToolCallUpdate(tool_call_id="1", kind=kind, raw_input={"command": command})
        options = [schema.PermissionOption(option_id=name, name=name, kind=name) for name in kinds]
        answer = self.in_turn(self.listener.request_permission("s1", call, options))
        return getattr(answer.outcome, "option_id", None)

    def begin(self, command):
        call = schema.ToolCallStart(
            tool_call_id="2",
            title="Shell",
            kind="execute",
            status="in_progress",
            raw_input={"command": command},
        )
        self.in_turn(self.listener.session_update("s1", call))

    async def _cancel(self):
        self.cancels += 1


def bill(amount):
    return schema.UsageUpdate(used=1, size=9, cost=schema.Cost(amount=amount, currency="USD"))


@pytest.mark.parametrize(
    ("command", "offered", "chosen"),
    [
        ("ls", ("allow_always", "allow_once"), "allow_once"),
        ("ls", ("allow_always", "reject_once"), "allow_always"),
        ("git push", ("allow_once", "reject_always", "reject_once"), "reject_once"),
        ("git push", ("allow_always", "reject_always"), None),
    ],
)
def test_an_option_that_is_remembered_is_avoided(command, offered, chosen):
    assert Client().ask(command, *offered) == chosen


@pytest.mark.parametrize(
    ("option", "command", "cancels"),
    [("allow_always", "git push", 1), ("allow_always", "ls", 0), ("allow_once", "git push", 0)],
)
def test_after_allow_always_a_denied_call_cancels_the_prompt(option, command, cancels):
    client = Client()
    client.ask("ls", option)

    client.begin(command)

    assert client.cancels == cancels


def test_allowing_all_reads_lets_a_read_only_task_run_no_command():
    client = Client(read_only=True)
    assert client.ask(None, "allow_always", kind="read") == "allow_always"

    client.begin("ls")

    assert client.cancels == 1


def test_a_cost_that_follows_the_response_counts_and_another_sessions_does_not():
    client = Client()

    async def end_and_then_bill():
        ending = asyncio.create_task(client.listener.end_prompt(None))
        await asyncio.sleep(0)
        assert not ending.done()
        await client.listener.session_update("other", bill(9))
        await client.listener.session_update("s1", bill(2))
        await ending

    client.in_turn(end_and_then_bill())

    assert [event.cost for event in client.events] == [2]


def test_a_cost_that_came_between_turns_counts_in_the_next():
    client = Client()
    asyncio.run(client.listener.session_update("s1", bill(2)))
    assert client.listener.meter.session_event().cost == 0

    client.in_turn(asyncio.sleep(0))

    assert [event.cost for event in client.events] == [2]
