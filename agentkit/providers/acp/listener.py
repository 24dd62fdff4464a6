"""The client's side of ACP, which handles an agent's updates and permission requests."""

from collections.abc import Iterator
from contextlib import contextmanager

from acp import schema
from acp.connection import StreamDirection, StreamEvent
from pydantic import BaseModel, ValidationError

from agentkit.core.guard.rules import Guard
from agentkit.core.report.report import MAX_REPORT_BYTES
from agentkit.providers.acp.permissions import ToolCall, denial_reason
from agentkit.providers.acp.wire import Emit, Event

_MESSAGE_CHARACTERS = 2 * MAX_REPORT_BYTES
_HANDLED_METHODS: dict[str, type[BaseModel]] = {
    "session/update": schema.SessionNotification,
    "session/request_permission": schema.RequestPermissionRequest,
}
_OPTIONAL_PREFIXES = ("_", "$/", "fs/", "terminal/")
"""The prefixes of the methods that a client need not implement.

agentkit offers no files or terminals. OpenCode asks for them anyway, and then writes the file
itself.
"""


class Listener:
    """Turns the agent's messages into events, and answers its permission requests.

    Outside a turn, it drops all updates, such as a loaded session's history, and allows nothing.
    """

    def __init__(self, *, read_only: bool) -> None:
        self.cancelled = False
        self._read_only = read_only
        self._emit_to: Emit | None = None
        self._guard: Guard | None = None
        self._message = ""
        self._calls: dict[str, ToolCall] = {}
        self._denials: list[str] = []

    @contextmanager
    def turn(self, emit: Emit, guard: Guard) -> Iterator[None]:
        self.cancelled = False
        self._emit_to = emit
        self._guard = guard
        self._message = ""
        self._calls = {}
        self._denials = []
        try:
            yield
        finally:
            self.flush()
            self._emit_to = self._guard = None

    def emit(self, event: Event) -> None:
        if self._emit_to:
            self._emit_to(event)

    def flush(self) -> None:
        """Emit the buffered message in one piece, since a secret could span two of its chunks."""
        if self._message.strip():
            self.emit(Event("said", self._message))
        self._message = ""

    def take_denials(self) -> list[str]:
        """Return the distinct reasons for the calls denied since this was last called."""
        reasons, self._denials = self._denials, []
        return list(dict.fromkeys(reasons))

    def observe(self, traffic: StreamEvent) -> None:
        """Emit `unknown` for each message that no method here handles. The library only logs it."""
        method, params = traffic.message.get("method"), traffic.message.get("params")
        if traffic.direction is not StreamDirection.INCOMING or not isinstance(method, str):
            return
        if not method.startswith(_OPTIONAL_PREFIXES) and not _is_handled(method, params):
            match params:
                case {"update": {"sessionUpdate": str(kind)}}:
                    self.emit(Event("unknown", kind))
                case _:
                    self.emit(Event("unknown", method))

    async def session_update(self, session_id: str, update: object, **_: object) -> None:
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                self._message += text
                if len(self._message) > 2 * _MESSAGE_CHARACTERS:
                    self._message = self._message[-_MESSAGE_CHARACTERS:].partition(" ")[2]
            case schema.AgentThoughtChunk(content=schema.TextContentBlock(text=text)):
                self.emit(Event("thought", text))
            case schema.ToolCallStart() | schema.ToolCallProgress():
                self._update_call(update)
                if update.status in ("completed", "failed"):
                    del self._calls[update.tool_call_id]
            case schema.UsageUpdate(cost=schema.Cost(currency="USD", amount=amount)):
                self.emit(Event("usage", cost=amount))

    async def request_permission(
        self,
        session_id: str,
        tool_call: schema.ToolCallUpdate,
        options: list[schema.PermissionOption],
        **_: object,
    ) -> schema.RequestPermissionResponse:
        """Allow or deny one tool call. After `allow_always`, the agent would stop asking."""
        wanted = None
        if self._guard and not self.cancelled:
            call = self._update_call(tool_call)
            reason = denial_reason(self._guard, call, read_only=self._read_only)
            wanted = "allow_once"
            if reason:
                wanted = "reject_once"
                self._denials.append(reason)
                self.emit(Event("denied", reason))
        for option in options:
            if option.kind == wanted:
                selected = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
                return schema.RequestPermissionResponse(outcome=selected)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))

    def _update_call(self, update: schema.ToolCallStart | schema.ToolCallUpdate) -> ToolCall:
        """Merge an update into its tool call, and return the call. An update holds only changes."""
        before = self._calls.get(update.tool_call_id, ToolCall())
        call = self._calls[update.tool_call_id] = before.updated(update)
        if call.action != before.action and (before == ToolCall() or update.raw_input):
            self.flush()
            self.emit(Event("did", call.action))
        return call


def _is_handled(method: str, params: object) -> bool:
    try:
        _HANDLED_METHODS[method].model_validate(params)
    except (KeyError, ValidationError):
        return False
    return True
