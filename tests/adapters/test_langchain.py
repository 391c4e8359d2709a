import asyncio
import sys
from types import SimpleNamespace

import pytest
from langchain_core.utils.function_calling import convert_to_openai_tool

import stuart.langchain
from stuart import Call, Project, Reply, StuartError
from stuart.tools.registry import TOOLS
from tests.support.projects import git, make_project

TOTAL = "shop.cart:total"


@pytest.fixture
def project(tmp_path):
    with Project.open(make_project(tmp_path)) as project:
        yield project


@pytest.fixture
def tools(project):
    return {tool.name: tool for tool in stuart.langchain.tools(project)}


def invoked(tool, status="success", /, **arguments):
    message = tool.invoke({"type": "tool_call", "id": "1", "name": tool.name, "args": arguments})
    assert message.status == status, message.content
    return message


def test_a_model_is_offered_every_tool_with_run_and_ask(tools):
    assert list(tools) == [*TOOLS, "ask"]
    for name, tool in list(TOOLS.items())[:-1]:
        offered = convert_to_openai_tool(tools[name])["function"]
        assert offered["description"] == tool.description
        assert offered["parameters"] == tool.schema


def test_an_agent_searches_edits_is_refused_repairs_and_commits(project, tools):
    found = invoked(tools["search"], query="sum of the prices")
    assert TOTAL in found.content and found.artifact["results"][0]["name"] == TOTAL
    invoked(tools["patch"], name=TOTAL, old="sum(prices)", new="max(prices)")
    assert "test_total" in invoked(tools["commit"], "error", message="Break it").content
    invoked(tools["patch"], name=TOTAL, old="max(prices)", new="sum(prices, 0)")
    invoked(tools["commit"], message="Start from 0")
    assert "sum(prices, 0)" in git(project.root, "show", "HEAD:rendered/shop/cart.py")


def test_wrong_arguments_are_refused(tools):
    for name, arguments in [
        ("patch", {"name": TOTAL}),
        ("search", {"query": "total", "limit": "many"}),
        ("commit", {"message": "x", "allow_test_changes": True}),
        ("discard", {"everything": True}),
        ("discard", {"config": "x"}),
        ("discard", {"run_manager": "x"}),
        ("show", {"self": "x"}),
        ("run", {"command": ["ls"]}),
        ("ask", {}),
    ]:
        assert "Wrong arguments" in invoked(tools[name], "error", **arguments).content
    assert "3600" in invoked(tools["run"], "error", command="true", seconds=0).content


def test_calls_made_at_once_are_all_applied(project, tools):
    async def put_all():
        sources = [{"target": "shop.cart", "source": f"LIMIT_{n} = {n}"} for n in range(6)]
        await tools["put"].abatch(sources)

    asyncio.run(put_all())
    assert project.call("diff").text.count("+LIMIT_") == 6


def test_run_sees_the_draft_is_bounded_and_changes_nothing(project, tools):
    project.call("patch", name="shop.cart:TAX", old="0.25", new="0.5")
    command = "python -c 'from shop.cart import TAX; print(TAX)'; echo gone > README.md"
    said = invoked(tools["run"], command=command).content
    assert said == "Exit code 0. Not kept: README.md.\n0.5\n"
    assert "# Shop" in invoked(tools["run"], command="cat README.md").content
    loud = invoked(tools["run"], "error", command="seq 99999; exit 3").content
    assert loud.startswith("Exit code 3.") and loud.endswith("99999\n") and len(loud) < 17_000
    assert "Stopped" in invoked(tools["run"], "error", command="sleep 600", seconds=1).content


def test_ask_uses_the_given_model_or_says_how_to_set_one(project, tools):
    assert "OPENAI_API_KEY" in invoked(tools["ask"], "error", text="Add a discount").content
    model = SimpleNamespace(complete=lambda request: Reply([Call("decline", {"reason": "Why?"})]))
    ask = stuart.langchain.tools(project, model=model)[-1]
    answer = invoked(ask, "error", text="Add a discount").content
    assert answer.startswith("declined") and "Why?" in answer


def test_a_missing_extra_is_one_line_with_the_install_command(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "langchain_core.tools", None)
    with pytest.raises(StuartError, match=r"\A.*pip install.*langchain-core.*\Z"):
        stuart.langchain.tools(project)
