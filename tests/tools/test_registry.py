import json

import pytest

from stuart import Project
from stuart.agent.decisions import select, submit_plan
from stuart.function_tool import Tool
from stuart.tools.registry import TOOLS
from tests.support.projects import SHOP, make_project


@pytest.fixture
def project(tmp_path):
    many = {
        f"shop/parts/p{package}/m{module}.py": f"N = {module}\n"
        for package in range(70)
        for module in range(3)
    }
    long_file = {
        "notes.txt": "".join(f"line {number}\n" for number in range(9000)),
        "logo.png": b"\0\1",
    }
    with Project.open(make_project(tmp_path, SHOP | many | long_file, in_git=False)) as project:
        yield project


def test_every_argument_is_described_and_no_schema_has_a_reference():
    assert "$" not in json.dumps(Tool(submit_plan).schema)
    for tool in TOOLS.values():
        assert tool.description and "$" not in json.dumps(tool.schema)
        assert all(argument["description"] for argument in tool.schema["properties"].values())
    assert "title" in Tool(submit_plan).schema["properties"]["tasks"]["items"]["properties"]


def test_a_wrong_call_is_a_result_that_says_what_to_do(project):
    for tool, arguments, advice in [
        ("fly", {}, "The tools are"),
        ("show", {}, "show(name, detail, part, lines)"),
        ("show", {"name": "total", "colour": 1}, "colour"),
        ("show", {"name": "shop.cart:totl"}, "shop.cart:total"),
        ("show", {"name": "total", "part": 2}, "from 1 to 1"),
        ("search", {"query": "x", "limit": 0}, "from 1 to"),
        ("put_file", {"path": "a.txt", "text": "\ud800"}, "surrogate"),
        ("commit", {"message": "x", "allow_test_changes": True}, "allow_test_changes"),
    ]:
        result = project.call(tool, **arguments)
        assert not result.ok and advice in result.text, result.text


def test_half_a_surrogate_pair_is_refused_however_deep_it_lies():
    result = Tool(select).call(None, {"names": ["\ud800"]})
    assert not result.ok and "surrogate" in result.text


def test_the_tree_is_bounded_and_can_be_drilled_into(project):
    top = project.call("tree").data["names"]
    assert "shop.cart" in top and "shop/parts/" in top and len(top) <= 60
    assert len(project.call("tree", name="shop/parts/").data["names"]) == 70
    assert project.call("tree", name="shop.parts.p7").data["names"][0] == "shop.parts.p7.m0"
    assert "shop.cart:Cart.add" in project.call("tree", name="Cart").data["names"]


def test_a_long_text_comes_in_parts_that_leave_nothing_out(project):
    texts = [project.call("show", name="notes.txt", part=part).text for part in range(1, 5)]
    assert "part=2" in texts[0] and texts[3].endswith("[Part 4 of 4.]\n")
    lines = [line for text in texts for line in text.splitlines() if line.startswith("line")]
    assert lines == [f"line {number}" for number in range(9000)]
    assert "not UTF-8 text" in project.call("show", name="logo.png").text


def test_reading_tools_see_the_draft(project):
    project.call(
        "put", target="shop.cart", source="def rebate(prices):\n    return total(prices)\n"
    )
    assert project.call("search", query="rebate").data["results"][0]["name"] == "shop.cart:rebate"
    assert "shop.cart:rebate" in project.call("refs", name="total").data["used_by"]
    assert "return" not in project.call("show", name="rebate", detail="signature").text
