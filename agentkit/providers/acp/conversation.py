"""The requests that agentkit sends to one ACP agent: handshake, sessions, prompts and cancels."""

import asyncio
import json
import os
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from typing import Any, TypeVar, cast

import acp
from acp import schema
from pydantic import ValidationError

import agentkit
from agentkit.ledger.guard_rules import load_guard
from agentkit.providers.acp.listener import Listener
from agentkit.providers.acp.wire import AgentEnded, Emit, Event, Request
from agentkit.providers.text import Tail

T = TypeVar("T")

_HANDSHAKE_SECONDS = 300
_CANCEL_SECONDS = 2.0
"""Less than the three seconds that a watcher allows between SIGTERM and SIGKILL."""
_EXIT_SECONDS = 1.0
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
    ) -> None:
        self._process = process
        self._wanted_options = {"model": model, "thought_level": effort}
        self._listener = Listener(read_only=read_only)
        self._agent = acp.connect_to_agent(
            cast(acp.Client, self._listener),
            process.stdin,
            process.stdout,
            observers=[self._listener.observe],
        )
        self._session = ""
        self._is_new_session = True
        self._stderr = Tail(4000)
        self._stderr_reader = asyncio.create_task(self._read_stderr())
        self.death = asyncio.create_task(self._wait_for_exit())

    async def handshake(self, session: str | None) -> None:
        """Initialize the protocol. Load `session` if the agent can, or else open a new session."""
        try:
            await self._await_answer(
                asyncio.wait_for(self._initialize(session), _HANDSHAKE_SECONDS)
            )
        except TimeoutError:
            message = f"it did not answer ACP's handshake in {_HANDSHAKE_SECONDS}s"
            raise AgentEnded(Event("unstarted", message)) from None

    async def turn(self, request: Request, emit: Emit, disconnected: asyncio.Future[Any]) -> None:
        """Run one turn and emit its events. Cancel the turn if `disconnected` finishes first."""
        if request.session is None and not self._is_new_session:
            await self._await_answer(self._new_session())
        if request.session not in (None, self._session):
            emit(Event("lost"))
            return
        self._is_new_session = False
        emit(Event("session", self._session))
        with self._listener.turn(emit, load_guard(request.rules)):
            prompting = asyncio.ensure_future(
                self._await_answer(self._prompt(request.prompt, emit))
            )
            await asyncio.wait((prompting, disconnected), return_when=asyncio.FIRST_COMPLETED)
            if not prompting.done():
                self._listener.cancelled = True
                cancelling = asyncio.ensure_future(self._agent.cancel(self._session))
                await asyncio.wait((prompting,), timeout=_CANCEL_SECONDS)
                cancelling.cancel()
                prompting.cancel()
                # End the agent even if it obeyed. If the supervisor is dead, nothing else would.
                raise AgentEnded(Event("end", "cancelled"))
            reason = prompting.result()
        emit(Event("end", reason))

    async def _initialize(self, session: str | None) -> None:
        client_info = schema.Implementation(name="agentkit", version=agentkit.__version__)
        agent_info = await self._agent.initialize(acp.PROTOCOL_VERSION, client_info=client_info)
        if agent_info.protocol_version != acp.PROTOCOL_VERSION:
            message = (
                f"it uses ACP version {agent_info.protocol_version}, not {acp.PROTOCOL_VERSION}"
            )
            raise AgentEnded(Event("unstarted", message))
        if session and agent_info.agent_capabilities and agent_info.agent_capabilities.load_session:
            with suppress(acp.RequestError):  # a turn that asks for this session then gets `lost`
                loaded = await self._agent.load_session(os.getcwd(), session)
                self._session, self._is_new_session = session, False
                await self._set_options(loaded.config_options or ())
                return
        await self._new_session()

    async def _new_session(self) -> None:
        opened = await self._agent.new_session(os.getcwd())
        self._session, self._is_new_session = opened.session_id, True
        await self._set_options(opened.config_options or ())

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
            self._listener.flush()
            if usage := answer.usage:
                tokens = max(usage.total_tokens - (usage.cached_read_tokens or 0), 0)
                emit(Event("usage", tokens=tokens))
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
            return await self._agent.prompt(self._session, [block])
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
            await asyncio.wait((self.death,), timeout=_EXIT_SECONDS)
        await asyncio.wait((self._stderr_reader,), timeout=_EXIT_SECONDS)
        raise AgentEnded(Event("died", str(self._stderr), self._process.returncode or 0))

    async def _wait_for_exit(self) -> None:
        """Wait until the agent exits.

        `Process.wait` alone also waits for the pipes, which one of the agent's tools may hold open.
        """
        exit_and_pipes = asyncio.create_task(self._process.wait())
        while self._process.returncode is None:
            await asyncio.wait((exit_and_pipes,), timeout=_EXIT_SECONDS)

    async def _read_stderr(self) -> None:
        assert self._process.stderr is not None
        async for data in self._process.stderr:
            if line := data.decode(errors="replace").rstrip():
                self._stderr.add(line)
                self._listener.emit(Event("stderr", line))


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
