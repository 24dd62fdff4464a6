"""The client's side of ACP, which handles an agent's updates and permission requests."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress

from acp import schema
from acp.connection import StreamDirection, StreamEvent
from pydantic import BaseModel, ValidationError

from agentkit.core.guard.rules import Guard
from agentkit.core.report.report import MAX_REPORT_BYTES
from agentkit.providers.acp.meter import Meter
from agentkit.providers.acp.permissions import ToolCall, denial_reason
from agentkit.providers.acp.wire import Emit, Event

_CallUpdate = schema.ToolCallStart | schema.ToolCallUpdate

_BEGUN = ("in_progress", "completed")
_MESSAGE_CHARACTERS = 2 * MAX_REPORT_BYTES
_LATE_COST_SECONDS = 0.1
_UNASKED = (
    "{} You were stopped because you began this without asking: {}. "
    "If it changed anything, undo that."
)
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

    Outside a turn, it allows nothing, and drops all updates but the cost. Those may be a loaded
    session's history.
    """

    def __init__(self, cancel_prompt: Callable[[], Awaitable[None]], *, read_only: bool) -> None:
        self.cancelled = False
        self.meter = Meter()
        self._cancel_prompt = cancel_prompt
        self._is_prompt_cancelled = False
        self._usage_is_current = asyncio.Event()
        self._always_allowed_kinds: set[str | None] = set()
        self._denied_calls: set[str] = set()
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
        self.emit(self.meter.take_cost())
        try:
            yield
        finally:
            self.flush()
            self._emit_to = self._guard = None

    def emit(self, event: Event | None) -> None:
        if event and self._emit_to:
            self._emit_to(event)

    def flush(self) -> None:
        """Emit the buffered message in one piece, since a secret could span two of its chunks."""
        if self._message.strip():
            self.emit(Event("said", self._message))
        self._message = ""

    async def end_prompt(self, usage: schema.Usage | None) -> None:
        """Count a finished prompt. Its cost may follow the response, so wait briefly for that."""
        self.emit(self.meter.count_tokens(usage))
        with suppress(TimeoutError):
            await asyncio.wait_for(self._usage_is_current.wait(), _LATE_COST_SECONDS)
        self._usage_is_current.clear()
        self._is_prompt_cancelled = False
        self._denied_calls.clear()
        self.flush()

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
                self._usage_is_current.clear()
                self._message += text
                if len(self._message) > 2 * _MESSAGE_CHARACTERS:
                    self._message = self._message[-_MESSAGE_CHARACTERS:].partition(" ")[2]
            case schema.AgentThoughtChunk(content=schema.TextContentBlock(text=text)):
                self.emit(Event("thought", text))
            case schema.ToolCallStart() | schema.ToolCallProgress():
                self._usage_is_current.clear()
                call = self._update_call(update)
                if update.status in ("completed", "failed"):
                    del self._calls[update.tool_call_id]
                await self._stop_if_denied(update, call)
            case schema.UsageUpdate(cost=cost) if session_id == self.meter.session:
                self._usage_is_current.set()
                self.meter.record_cost(cost)
                if self._emit_to:
                    self.emit(self.meter.take_cost())

    async def request_permission(
        self,
        session_id: str,
        tool_call: schema.ToolCallUpdate,
        options: list[schema.PermissionOption],
        **_: object,
    ) -> schema.RequestPermissionResponse:
        """Allow or deny one tool call.

        `allow_always` is a last resort, since the agent then stops asking. `reject_always` is never
        chosen, since the agent would give up the tool. The request is cancelled instead.
        """
        offered = {option.kind: option.option_id for option in reversed(options)}
        if self._guard is None or self.cancelled or self._is_prompt_cancelled:
            return _response(None)
        call = self._update_call(tool_call)
        if reason := denial_reason(self._guard, call, read_only=self._read_only):
            self._deny(tool_call.tool_call_id, reason)
            return _response(offered.get("reject_once"))
        if "allow_once" not in offered and "allow_always" in offered:
            self._always_allowed_kinds.add(call.kind)
            return _response(offered["allow_always"])
        return _response(offered.get("allow_once"))

    async def _stop_if_denied(self, update: _CallUpdate, call: ToolCall) -> None:
        """Cancel the prompt if, after `allow_always`, the agent begins a call that is denied."""
        if self._guard is None or not self._always_allowed_kinds:
            return
        will_not_ask = call.kind in self._always_allowed_kinds or update.status in _BEGUN
        if not will_not_ask or update.tool_call_id in self._denied_calls:
            return
        if reason := denial_reason(self._guard, call, read_only=self._read_only):
            self._deny(update.tool_call_id, _UNASKED.format(reason, call.action))
            if not self._is_prompt_cancelled:
                self._is_prompt_cancelled = True
                await self._cancel_prompt()

    def _deny(self, call_id: str, reason: str) -> None:
        self._denied_calls.add(call_id)
        self._denials.append(reason)
        self.emit(Event("denied", reason))

    def _update_call(self, update: _CallUpdate) -> ToolCall:
        """Merge an update into its tool call, and return the call. An update holds only changes."""
        before = self._calls.get(update.tool_call_id, ToolCall())
        call = self._calls[update.tool_call_id] = before.updated(update)
        if call.action != before.action and (before == ToolCall() or update.raw_input):
            self.flush()
            self.emit(Event("did", call.action))
        return call


def _response(option_id: str | None) -> schema.RequestPermissionResponse:
    """Return the response that selects an option. With no option, it cancels the request."""
    if option_id is None:
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))
    selected = schema.AllowedOutcome(outcome="selected", option_id=option_id)
    return schema.RequestPermissionResponse(outcome=selected)


def _is_handled(method: str, params: object) -> bool:
    try:
        _HANDLED_METHODS[method].model_validate(params)
    except (KeyError, ValidationError):
        return False
    return True
