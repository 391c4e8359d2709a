"""The protocol's methods. They have a thread of their own, and hand prompts to the main one."""

import asyncio
import threading
from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast
from urllib.parse import unquote, urlsplit
from uuid import uuid4

import acp
from acp import schema

from stuart.adapters.acp.session import Session
from stuart.adapters.acp.turns import PromptTurn, Turns
from stuart.errors import StuartError
from stuart.markup import fenced

_INVALID_PARAMETERS = -32602
# A client drops an update for a session until it has read the answer that names it.
_ANNOUNCE_AFTER_S = 0.05


class _Agent:
    def __init__(self, turns: Turns, options: dict[str, Any]) -> None:
        self._turns, self._options = turns, options
        self.sessions: dict[str, Session] = {}
        self._open: dict[int, tuple[str, PromptTurn]] = {}

    async def serve(self) -> None:
        self._loop = asyncio.get_running_loop()
        try:
            await acp.run_agent(cast(acp.Agent, self))
        finally:
            for _, turn in self._open.values():
                self._turns.cancel(turn)
            self._turns.end()

    def on_connect(self, conn: acp.Client) -> None:
        self._client = conn

    async def initialize(self, **_: Any) -> schema.InitializeResponse:
        prompts = schema.PromptCapabilities(embedded_context=True)
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_capabilities=schema.AgentCapabilities(prompt_capabilities=prompts),
            agent_info=schema.Implementation(
                name="stuart", title="Stuart", version=version("stuart")
            ),
        )

    async def new_session(self, cwd: str, **_: Any) -> schema.NewSessionResponse:
        key = uuid4().hex

        def send(update: Any) -> None:
            self._await(self._client.session_update(session_id=key, update=update))

        def request(call: schema.ToolCallUpdate, options: list[schema.PermissionOption]) -> Any:
            asked = self._client.request_permission(session_id=key, tool_call=call, options=options)
            return self._await(asked)

        def open_session() -> None:
            self.sessions[key] = Session(Path(cwd), send, request, **self._options)

        try:
            await asyncio.wrap_future(self._turns.add(open_session).ended)
        except (StuartError, OSError) as error:
            raise acp.RequestError(_INVALID_PARAMETERS, str(error)) from None
        announce = partial(send, self.sessions[key].commands())
        self._loop.call_later(_ANNOUNCE_AFTER_S, self._turns.add, announce)
        return schema.NewSessionResponse(session_id=key)

    async def prompt(self, session_id: str, prompt: list[Any], **_: Any) -> schema.PromptResponse:
        if (session := self.sessions.get(session_id)) is None:
            raise acp.RequestError.resource_not_found(session_id)
        message = "".join(_text_of(block, session.project.tree_folder) for block in prompt)
        turn = self._turns.add(partial(session.take_turn, message))
        self._open[id(turn)] = session_id, turn
        try:
            await asyncio.wrap_future(turn.ended)
        finally:
            del self._open[id(turn)]
        return schema.PromptResponse(stop_reason="cancelled" if turn.is_cancelled else "end_turn")

    async def cancel(self, session_id: str, **_: Any) -> None:
        for owner, turn in self._open.values():
            if owner == session_id:
                self._turns.cancel(turn)

    def _await(self, call: Coroutine[Any, Any, Any]) -> Any:
        """From the main thread. An editor that has gone ends the turn, as a cancel does."""
        try:
            return asyncio.run_coroutine_threadsafe(call, self._loop).result()
        except (RuntimeError, ConnectionError):
            call.close()
            raise KeyboardInterrupt from None


def _text_of(block: Any, folder: Path) -> str:
    """A whole file of the project is only named: the roles read what they may of it."""
    if isinstance(block, schema.TextContentBlock):
        return block.text
    resource = getattr(block, "resource", block)
    address = urlsplit(getattr(resource, "uri", None) or "")
    name = unquote(address.path)
    with suppress(ValueError):
        name = Path(name).resolve().relative_to(folder.resolve()).as_posix()
        lines = f" (lines {address.fragment})" if address.fragment else ""
        return f" `{name}`{lines} "
    text = getattr(resource, "text", "")
    return f"\n{name}:\n{fenced(text)}\n" if text else f" {address.geturl()} "


def serve(**options: Any) -> None:
    """Serve until the editor closes stdin."""
    turns = Turns()
    agent = _Agent(turns, options)
    threading.Thread(target=asyncio.run, args=[agent.serve()], daemon=True).start()
    try:
        turns.run()
    finally:
        for session in agent.sessions.values():
            session.project.close()
