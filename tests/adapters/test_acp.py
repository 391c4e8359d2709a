"""`stuart acp`, driven by the protocol package's own client."""

import asyncio
import os
import sys
from contextlib import asynccontextmanager

import acp
import pytest
from acp import schema

from tests.support.asking import RIGHT, patch, plan, put, script, select
from tests.support.model_server import ModelServer, Raw
from tests.support.projects import STUART, git, stuart


class Editor:
    def __init__(self, choice):
        self.choice, self.updates, self.asked = choice, [], []

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.asked.append(tool_call)
        chosen = next(option for option in options if option.kind == self.choice)
        return schema.RequestPermissionResponse(
            outcome=schema.AllowedOutcome(option_id=chosen.option_id)
        )

    def of(self, kind):
        return [update for update in self.updates if isinstance(update, kind)]

    @property
    def said(self):
        return "".join(chunk.content.text for chunk in self.of(schema.AgentMessageChunk))

    async def prompt(self, text, *more):
        blocks = [schema.TextContentBlock(text=text), *more]
        return (await self.agent.prompt(session_id=self.session, prompt=blocks)).stop_reason


@asynccontextmanager
async def editor_on(shop, replies, choice="allow_once"):
    editor = Editor(choice)
    with ModelServer(replies) as editor.server:
        variables = os.environ | {"STUART_BASE_URL": editor.server.url, "STUART_MODEL": "scripted"}
        spawned = acp.spawn_agent_process(editor, *STUART, "acp", env=variables, cwd=shop.parent)
        async with asyncio.timeout(120), spawned as (editor.agent, _):
            await editor.agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
            editor.session = (
                await editor.agent.new_session(cwd=str(shop), mcp_servers=[])
            ).session_id
            yield editor


def test_an_ask_streams_its_plan_its_steps_and_its_diff(shop):
    async def session():
        async with editor_on(shop, script()) as editor:
            file = shop / "rendered/shop/cart.py"
            link = schema.ResourceContentBlock(name="cart.py", uri=file.as_uri())
            assert await editor.prompt("add a discount to", link) == "end_turn"
            assert await editor.prompt("/cost") == "end_turn"
            with pytest.raises(acp.RequestError, match="stuart init"):
                await editor.agent.new_session(cwd=str(shop.parent), mcp_servers=[])
        assert "add a discount to `shop/cart.py`" in editor.server.requests[0].text
        plans = [update.entries[0].status for update in editor.of(schema.AgentPlanUpdate)]
        assert plans == ["in_progress", "completed"]
        *steps, commit = editor.of(schema.ToolCallStart)
        assert "coder: put shop.cart" in [step.title for step in steps]
        diff = next(content for content in commit.content if content.path == str(file))
        assert "discount" not in diff.old_text and diff.new_text == file.read_text()
        assert "Committed" in editor.said and "4 requests" in editor.said
        (commands,) = editor.of(schema.AvailableCommandsUpdate)
        assert "undo" in [command.name for command in commands.available_commands]

    asyncio.run(session())


def test_a_change_to_a_test_is_put_to_the_person(shop):
    replies = script(
        architect=[select(outdated_tests=["tests.test_cart:test_with_tax"])],
        tester=[patch("tests.test_cart:test_with_tax", "5", "6")],
        coder=[patch("shop.cart:TAX", "0.25", "0.5")],
    )

    async def session():
        async with editor_on(shop, replies, "reject_once") as editor:
            await editor.prompt("raise the tax")
            assert git(shop, "rev-list", "--count", "HEAD").strip() == "1"
            editor.choice = "allow_once"
            await editor.prompt("/resume")
            assert git(shop, "rev-list", "--count", "HEAD").strip() == "2"
        assert len(editor.asked) == 2
        for asked in editor.asked:
            assert "test_with_tax" in asked.title
            assert any("== 6" in content.new_text for content in asked.content)

    asyncio.run(session())


def test_an_install_is_put_to_the_person(shop, monkeypatch):
    monkeypatch.setenv("STUART_PYTHON", sys.executable)
    wanting = [("add_dependency", {"requirement": "pytest>=1"})]
    replies = script(planner=[plan("chore")], coder=[wanting])

    async def session():
        async with editor_on(shop, replies, "reject_once") as editor:
            await editor.prompt("add a discount")
        assert "Install pytest>=1" in editor.asked[0].title

    asyncio.run(session())


def test_cancel_ends_a_turn_that_waits_for_the_model_and_keeps_the_draft(shop):
    async def session():
        async with editor_on(shop, script(coder=[Raw(delay=500), put(RIGHT)])) as editor:
            turn = asyncio.create_task(editor.prompt("add a discount"))
            while "coder" not in [request.role for request in editor.server.requests]:
                await asyncio.sleep(0.05)
            await editor.agent.cancel(session_id=editor.session)
            assert await turn == "cancelled"
            assert "test_discount" in stuart(shop, "diff").out
            await editor.agent.cancel(session_id=editor.session)
            assert await editor.prompt("/resume") == "end_turn"
        assert "Committed" in editor.said

    asyncio.run(session())
