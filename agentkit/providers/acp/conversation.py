"""The requests that agentkit sends to one ACP agent: handshake, sessions, prompts and cancels."""

import asyncio
import json
import os
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, cast

import acp
from acp import schema
from pydantic import ValidationError

import agentkit
from agentkit.ledger.guard_rules import load_guard
from agentkit.providers.acp.listener import Listener
from agentkit.providers.acp.login import Method, login_advice, unattended_methods
from agentkit.providers.acp.meter import Meter
from agentkit.providers.acp.process import EXIT_SECONDS, AgentProcess
from agentkit.providers.acp.wire import AgentEnded, Emit, Event, Request
from agentkit.providers.text import one_line

T = TypeVar("T")
_Reopen = Callable[..., Awaitable[schema.ResumeSessionResponse | schema.LoadSessionResponse]]

_HANDSHAKE_SECONDS = 300
_CANCEL_SECONDS = 2.0
"""Less than the three seconds that a watcher allows between SIGTERM and SIGKILL."""
_AUTHENTICATE_SECONDS = 20.0
"""A method that takes longer is waiting for a person."""
_AUTH_REQUIRED = -32000
_MAX_EXPLANATIONS = 20
_EXPLANATION = (
    "It was agentkit, not the user, that refused your tool call:\n\n{}\n\n"
    "Continue the task, and end with your report as before."
)


class Conversation:
    """A connection to one agent process. Its methods raise `AgentEnded` when the agent fails."""

    def __init__(
        self,
        process: asyncio.subprocess.Process,
        model: str | None,
        effort: str | None,
        *,
        read_only: bool,
        prefers_key: bool,
    ) -> None:
        self._wanted_options = {"model": model, "thought_level": effort}
        self._prefers_key = prefers_key
        self._listener = Listener(self._cancel, read_only=read_only)
        self._process = AgentProcess(process, self._listener.emit)
        self._agent = acp.connect_to_agent(
            cast(acp.Client, self._listener),
            process.stdin,
            self._process.messages,
            observers=[self._listener.observe],
        )
        self._agent_name = ""
        self._auth_methods: Sequence[Method] = ()
        self._untried_methods: list[str] = []
        self._session = ""
        self._is_new_session = True
        self.death = self._process.exited

    async def handshake(self, session: str | None) -> None:
        """Initialize the protocol. Reopen `session` if the agent can, or else open a new one."""
        try:
            await self._await_answer(self._initialize_in_time(session))
        except AgentEnded as ended:
            ended.output = str(self._process.last_lines)
            raise

    async def turn(self, request: Request, emit: Emit, disconnected: asyncio.Future[Any]) -> None:
        """Run one turn and emit its events. Cancel the turn if `disconnected` finishes first."""
        if request.session is None and not self._is_new_session:
            await self._await_answer(self._new_session())
        if request.session not in (None, self._session):
            emit(Event("lost"))
            return
        self._is_new_session = False
        emit(self._listener.meter.session_event())
        with self._listener.turn(emit, load_guard(request.rules)):
            prompting = asyncio.ensure_future(
                self._await_answer(self._prompt(request.prompt, emit))
            )
            await asyncio.wait((prompting, disconnected), return_when=asyncio.FIRST_COMPLETED)
            if not prompting.done():
                self._listener.cancelled = True
                cancelling = asyncio.ensure_future(self._cancel())
                await asyncio.wait((prompting,), timeout=_CANCEL_SECONDS)
                cancelling.cancel()
                prompting.cancel()
                # End the agent even if it obeyed. If the supervisor is dead, nothing else would.
                raise AgentEnded(Event("end", "cancelled"))
            reason = prompting.result()
        emit(Event("end", reason))

    async def _initialize_in_time(self, session: str | None) -> None:
        try:
            async with asyncio.timeout(_HANDSHAKE_SECONDS):
                abilities = await self._initialize()
                if not (session and await self._reopen(session, abilities)):
                    await self._new_session()
        except TimeoutError:
            message = f"it did not answer ACP's handshake in {_HANDSHAKE_SECONDS}s"
            raise AgentEnded(Event("unstarted", message)) from None

    async def _initialize(self) -> schema.AgentCapabilities:
        client_info = schema.Implementation(name="agentkit", version=agentkit.__version__)
        answer = await self._agent.initialize(acp.PROTOCOL_VERSION, client_info=client_info)
        if answer.protocol_version != acp.PROTOCOL_VERSION:
            message = f"it uses ACP version {answer.protocol_version}, not {acp.PROTOCOL_VERSION}"
            raise AgentEnded(Event("unstarted", message))
        if answer.agent_info:  # the name may be an npm package's, with its scope
            self._agent_name = answer.agent_info.name.rpartition("/")[2].lower()
        self._auth_methods = answer.auth_methods or ()
        self._untried_methods = unattended_methods(
            self._agent_name, self._auth_methods, prefers_key=self._prefers_key
        )
        return answer.agent_capabilities or schema.AgentCapabilities()

    async def _reopen(self, session: str, abilities: schema.AgentCapabilities) -> bool:
        """Resume or load a session, and return whether that worked.

        Resuming comes first, since loading replays the whole history.
        """
        ways: list[_Reopen] = []
        if abilities.session_capabilities and abilities.session_capabilities.resume:
            ways.append(self._agent.resume_session)
        if abilities.load_session:
            ways.append(self._agent.load_session)
        for way in ways:
            self._listener.meter = Meter(self._agent_name, session, is_reopened=True)
            request = partial(way, session_id=session, cwd=os.getcwd(), mcp_servers=[])
            with suppress(acp.RequestError):  # a turn that asks for this session then gets `lost`
                reopened = await self._authenticated(request)
                self._session, self._is_new_session = session, False
                if reopened.config_options:  # if they are left out, the session keeps its own
                    await self._set_options(reopened.config_options)
                return True
        return False

    async def _new_session(self) -> None:
        opened = await self._authenticated(partial(self._agent.new_session, os.getcwd()))
        self._session, self._is_new_session = opened.session_id, True
        self._listener.meter = Meter(self._agent_name, self._session)
        await self._set_options(opened.config_options or ())

    async def _authenticated(self, request: Callable[[], Awaitable[T]]) -> T:
        """Send a request. If the agent needs authentication, authenticate and send it again.

        An agent that does not ask is left alone, so it keeps the login that it has.
        """
        while True:
            try:
                return await request()
            except acp.RequestError as error:
                if error.code != _AUTH_REQUIRED or not self._auth_methods:
                    raise
                if not await self._authenticate():
                    advice = login_advice(
                        self._agent_name, self._auth_methods, prefers_key=self._prefers_key
                    )
                    message = f"{one_line(str(error)).rstrip('.')}; {advice}"
                    raise acp.RequestError(error.code, message, error.data) from error

    async def _authenticate(self) -> bool:
        """Try the remaining methods until the agent accepts one. Return whether it did."""
        while self._untried_methods:
            with suppress(acp.RequestError, TimeoutError):
                async with asyncio.timeout(_AUTHENTICATE_SECONDS):
                    await self._agent.authenticate(self._untried_methods.pop(0))
                return True
        return False

    async def _cancel(self) -> None:
        await self._agent.cancel(self._session)

    async def _set_options(self, offered: Sequence[object]) -> None:
        """Set the model and then the effort, since the model decides which efforts are offered."""
        for category, value in self._wanted_options.items():
            if value is None:
                continue
            option = _find_option(offered, category)
            values = _option_values(option) if option else []
            if option is None or value not in values:
                what = "model" if category == "model" else "effort"
                known = ", ".join(values[:20]) or "none"
                raise AgentEnded(
                    Event("unfit", f"there is no {what} {value!r} (available: {known})")
                )
            chosen = await self._agent.set_config_option(option.id, self._session, value)
            offered = chosen.config_options or offered

    async def _prompt(self, text: str, emit: Emit) -> str:
        """Send a prompt, and return the stop reason.

        A denied tool call carries no reason in ACP, so the reasons follow as another prompt.
        """
        for _ in range(_MAX_EXPLANATIONS):
            answer = await self._send_prompt(text, emit)
            await self._listener.end_prompt(answer.usage)
            reasons = self._listener.take_denials()
            if not reasons or self._listener.cancelled:
                break
            text = _EXPLANATION.format("\n".join(reasons))
        return answer.stop_reason

    async def _send_prompt(self, text: str, emit: Emit) -> schema.PromptResponse:
        """Return the agent's response. An unknown stop reason counts as a normal end.

        The report and the checks still decide whether the work is good.
        """
        block = schema.TextContentBlock(type="text", text=text)
        try:
            return await self._authenticated(partial(self._agent.prompt, self._session, [block]))
        except ValidationError as error:
            match error.errors():
                case [{"loc": ("stopReason",), "input": str(reason)}]:
                    emit(Event("unknown", f"stopReason {reason}"))
                    return schema.PromptResponse(stop_reason="end_turn")
            raise

    async def _await_answer(self, request_sent: Awaitable[T]) -> T:
        """Return the agent's answer. Raise `AgentEnded` if the agent dies or reports an error.

        An error ends the agent, because the dispatch then either fails or waits.
        """
        answer = asyncio.ensure_future(request_sent)
        await asyncio.wait((answer, self.death), return_when=asyncio.FIRST_COMPLETED)
        await asyncio.wait((answer,), timeout=EXIT_SECONDS)  # it may have answered before it exited
        try:
            if not answer.cancel():
                return answer.result()
        except acp.RequestError as error:
            details = json.dumps(error.data) if error.data else ""
            code = error.code if isinstance(error.code, int) else 0
            raise AgentEnded(Event("error", f"{error} {details}".strip(), code)) from error
        except ValidationError as error:
            raise AgentEnded(
                Event("error", f"the agent's reply is not valid ACP: {error}")
            ) from error
        except ConnectionError:
            pass
        raise AgentEnded(await self._process.death_event())


def _find_option(
    offered: Sequence[object], category: str
) -> schema.SessionConfigOptionSelect | None:
    for option in offered:
        if not isinstance(option, schema.SessionConfigOptionSelect):
            continue
        if category in (option.category, option.id):
            return option
    return None


def _option_values(option: schema.SessionConfigOptionSelect) -> list[str]:
    values = []
    for choice in option.options:
        if isinstance(choice, schema.SessionConfigSelectGroup):
            values += [member.value for member in choice.options]
        else:
            values.append(choice.value)
    return values
