"""What an agent tells and asks agentkit: the client's side of the protocol."""

from collections.abc import Iterator
from contextlib import contextmanager

from acp import schema
from acp.connection import StreamDirection, StreamEvent
from pydantic import BaseModel, ValidationError

from agentkit.core.guard.rules import Guard
from agentkit.core.report.report import MAX_REPORT_BYTES
from agentkit.providers.acp.permissions import Call, objection
from agentkit.providers.acp.wire import Emit, Event

_MESSAGE_CHARACTERS = 2 * MAX_REPORT_BYTES
_UNDERSTOOD: dict[str, type[BaseModel]] = {
    "session/update": schema.SessionNotification,
    "session/request_permission": schema.RequestPermissionRequest,
}
_OPTIONAL = ("_", "$/", "fs/", "terminal/")
"""How the methods start that the protocol lets a client go without.

agentkit offers no files or terminals. OpenCode asks all the same, and then writes for itself.
"""


class Listener:
    """Outside a turn it drops all news, such as a loaded session's history, and allows nothing."""

    def __init__(self, *, read_only: bool) -> None:
        self.cancelled = False
        self._read_only = read_only
        self._emit: Emit | None = None
        self._guard: Guard | None = None
        self._message = ""
        self._calls: dict[str, Call] = {}
        self._refusals: list[str] = []

    @contextmanager
    def turn(self, emit: Emit, guard: Guard) -> Iterator[None]:
        self._emit, self._guard, self.cancelled = emit, guard, False
        self._message, self._calls, self._refusals = "", {}, []
        try:
            yield
        finally:
            self.flush()
            self._emit = self._guard = None

    def tell(self, event: Event) -> None:
        if self._emit:
            self._emit(event)

    def flush(self) -> None:
        """A message is told whole: a secret could lie across two of its chunks."""
        if self._message.strip():
            self.tell(Event("said", self._message))
        self._message = ""

    def take_refusals(self) -> list[str]:
        reasons, self._refusals = self._refusals, []
        return list(dict.fromkeys(reasons))

    def observe(self, traffic: StreamEvent) -> None:
        """Tell of each call that will reach no method here: the library only logs those."""
        method, params = traffic.message.get("method"), traffic.message.get("params")
        if traffic.direction is not StreamDirection.INCOMING or not isinstance(method, str):
            return
        if not method.startswith(_OPTIONAL) and not _is_understood(method, params):
            match params:
                case {"update": {"sessionUpdate": str(kind)}}:
                    self.tell(Event("unknown", kind))
                case _:
                    self.tell(Event("unknown", method))

    async def session_update(self, session_id: str, update: object, **_: object) -> None:
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                self._message += text
                if len(self._message) > 2 * _MESSAGE_CHARACTERS:
                    self._message = self._message[-_MESSAGE_CHARACTERS:].partition(" ")[2]
            case schema.AgentThoughtChunk(content=schema.TextContentBlock(text=text)):
                self.tell(Event("thought", text))
            case schema.ToolCallStart() | schema.ToolCallProgress():
                self._learn(update)
                if update.status in ("completed", "failed"):
                    del self._calls[update.tool_call_id]
            case schema.UsageUpdate(cost=schema.Cost(currency="USD", amount=amount)):
                self.tell(Event("usage", cost=amount))

    async def request_permission(
        self,
        session_id: str,
        tool_call: schema.ToolCallUpdate,
        options: list[schema.PermissionOption],
        **_: object,
    ) -> schema.RequestPermissionResponse:
        """Only ever once: after `allow_always` the agent would stop asking."""
        wanted = None
        if self._guard and not self.cancelled:
            reason = objection(self._guard, self._learn(tool_call), read_only=self._read_only)
            wanted = "reject_once" if reason else "allow_once"
            if reason:
                self._refusals.append(reason)
                self.tell(Event("denied", reason))
        if chosen := next((option for option in options if option.kind == wanted), None):
            selected = schema.AllowedOutcome(outcome="selected", option_id=chosen.option_id)
            return schema.RequestPermissionResponse(outcome=selected)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))

    def _learn(self, news: schema.ToolCallStart | schema.ToolCallUpdate) -> Call:
        """An update, like a request for permission, need only hold what has changed."""
        before = self._calls.get(news.tool_call_id, Call())
        call = self._calls[news.tool_call_id] = before.updated(news)
        if call.action != before.action and (before == Call() or news.raw_input):
            self.flush()
            self.tell(Event("did", call.action))
        return call


def _is_understood(method: str, params: object) -> bool:
    try:
        _UNDERSTOOD[method].model_validate(params)
    except (KeyError, ValidationError):
        return False
    return True
