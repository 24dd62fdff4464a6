"""An agent built on ACP's Python SDK: `python sdk_agent.py FILE`.

FILE is Python that defines `class Mine(Agent)`. Requests are logged in $NOTES/sdk.
"""

import asyncio
import json
import os
import sys
from pathlib import Path

import acp
from acp import schema

NOTES = Path(os.environ["NOTES"])


def log(what):
    with (NOTES / "sdk").open("a") as file:
        file.write(f"{what}\n")


class Agent:
    """Writes hello.txt and reports. It needs `authenticate` if it has `auth_methods`."""

    auth_methods = ()
    capabilities = None
    prompts = 0
    is_authenticated = False

    def on_connect(self, client):
        self.client = client
        self.cancelled = asyncio.Event()

    async def initialize(self, **_):
        return schema.InitializeResponse(
            protocol_version=1,
            auth_methods=list(self.auth_methods),
            agent_capabilities=self.capabilities,
        )

    async def authenticate(self, method_id, **_):
        log(f"authenticate {method_id}")
        self.is_authenticated = True

    async def new_session(self, **_):
        self.open("new")
        return schema.NewSessionResponse(session_id="s1")

    async def resume_session(self, **_):
        self.open("resume")
        return schema.ResumeSessionResponse()

    async def load_session(self, **_):
        self.open("load")
        return schema.LoadSessionResponse()

    async def cancel(self, **_):
        log("cancel")
        self.cancelled.set()

    async def prompt(self, prompt, **_):
        self.prompts += 1
        self.cancelled.clear()
        usage = await self.work(prompt[0].text)
        reason = "cancelled" if self.cancelled.is_set() else "end_turn"
        return schema.PromptResponse(stop_reason=reason, usage=usage)

    async def work(self, prompt):
        await self.finish()

    def open(self, how):
        if self.auth_methods and not self.is_authenticated:
            raise acp.RequestError.auth_required()
        log(how)

    async def finish(self):
        Path("hello.txt").write_text("hi\n")
        await self.report("done")

    async def report(self, decision, **more):
        text = json.dumps({"decision": decision, "summary": "Did it."} | more)
        content = schema.TextContentBlock(type="text", text=text)
        await self.client.session_update("s1", schema.AgentMessageChunk(content=content))

    async def announce(self, call_id, **details):
        call = schema.ToolCallStart(tool_call_id=call_id, title="Tool", **details)
        await self.client.session_update("s1", call)

    async def ask(self, call_id, *kinds):
        """Ask about an announced call by its id alone, and log the answer."""
        options = [schema.PermissionOption(option_id=kind, name=kind, kind=kind) for kind in kinds]
        call = schema.ToolCallUpdate(tool_call_id=call_id)
        answer = await self.client.request_permission("s1", tool_call=call, options=options)
        log(getattr(answer.outcome, "option_id", "no option"))

    async def bill(self, amount, currency="USD"):
        cost = schema.Cost(amount=amount, currency=currency)
        update = schema.UsageUpdate(session_update="usage_update", used=1, size=9, cost=cost)
        await self.client.session_update("s1", update)


def tokens(total):
    return schema.Usage(total_tokens=total, input_tokens=total * 9 // 10, output_tokens=total // 10)


if __name__ == "__main__":
    names = dict(globals())
    exec(Path(sys.argv[1]).read_text(), names)
    asyncio.run(acp.run_agent(names["Mine"]()))
