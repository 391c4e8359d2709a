"""What the roles share, and that nothing is sent twice."""

import pytest

from tests.support.asking import RIGHT, patch, plan, put, script, select
from tests.support.projects import SHOP, make_project, stuart
from tests.support.scripted import asked

TOTAL = "return sum(prices)"


def test_the_roles_share_a_start_and_the_coder_continues_the_architect(tmp_path):
    root = make_project(tmp_path, SHOP | {"AGENTS.md": "Prices are in cents. " * 150})
    result, model = asked(root)
    planner, architect, tester, coder = model.requests
    assert result.status == "committed"
    assert len({(request.system, repr(request.tools)) for request in model.requests}) == 1
    assert coder.messages[0] == architect.messages[0]
    for text in (TOTAL, "add a discount", "Prices are in cents. " * 100):
        assert model.told("coder").count(text) == 1
    assert TOTAL not in model.told("planner") + model.told("tester")


def test_a_tool_that_is_listed_for_another_role_is_refused(tmp_path):
    root = make_project(tmp_path, SHOP | {"AGENTS.md": "Prices are in cents. " * 150})
    look = [("show", {"name": "shop.cart:total"}), ("run", {"command": "cat shop/cart.py"})]
    result, model = asked(
        root,
        planner=[look, plan()],
        architect=[put("SMUGGLED = 1"), select()],
        tester=[look[1:], *script()["tester"]],
    )
    assert result.status == "committed" and "SMUGGLED" not in result.diff
    assert "As the planner you have no tool 'show'" in model.told("planner")
    assert TOTAL not in model.told("planner") + model.told("tester")


@pytest.mark.parametrize(
    "look",
    [
        ("show", {"name": "tests.test_cart"}),
        ("search", {"query": "assert", "regex": True}),
        ("run", {"command": "cat tests/test_cart.py"}),
    ],
    ids=lambda call: call[0],
)
def test_the_coder_gets_the_architects_conversation_only_up_to_its_first_test(shop, look):
    early, late = [("refs", {"name": "total"})], [("show", {"name": "shop.cart:Cart.count"})]
    chosen = select("shop.cart:Cart.count", interface="def discount(prices, percent): ...")
    result, model = asked(shop, architect=[early, [look], late, chosen])
    told, messages = model.told("coder"), model.requests[-1].messages
    assert result.status == "committed"
    assert "assert" not in told and "is used by" in told
    assert "len(self.prices)" in told and "def discount(prices, percent): ..." in told
    calls = [call.id for message in messages for call in getattr(message, "calls", ())]
    assert calls == [said.call_id for said in messages if getattr(said, "call_id", None)]


def test_another_model_does_not_inherit_the_conversation(shop):
    assert stuart(shop, "config", "roles.coder.model", "other").code == 0
    _, model = asked(shop, planner=[plan("chore")], coder=[])
    assert model.roles[-1] == "coder"
    assert len(model.requests[-1].messages) == 1 and TOTAL in model.told("coder")


def test_the_coder_is_shown_a_helper_that_does_what_it_is_about_to_write(tmp_path):
    helper = 'def round_cents(amount):\n    """Round money to whole cents."""\n    return amount\n'
    root = make_project(tmp_path, SHOP | {"shop/money.py": helper})
    interface = 'def discount(prices, percent):\n    """Rounded to whole cents."""'
    _, model = asked(
        root, planner=[plan("chore")], architect=[select(interface=interface)], coder=[]
    )
    assert "shop.money:round_cents  def round_cents(amount)" in model.told("coder")


def test_earlier_asks_go_to_why_and_to_the_roles_that_change_their_records(shop):
    assumed = ("done", {"assumptions": ["Percent is 0 to 100"]})
    first, _ = asked(shop, coder=[[put(RIGHT)[0], assumed]])
    stuart(shop, "call", "rename", '{"name": "discount", "new_name": "rebate"}')
    assert stuart(shop, "commit", "-m", "Rename", "--allow-test-changes").code == 0
    second, model = asked(
        shop,
        planner=[plan("chore")],
        architect=[select("shop.cart:rebate")],
        coder=[patch("rebate", "(100 - percent) / 100", "(1 - percent / 100)")],
    )
    assert model.told("coder").count("Assumed: Percent is 0 to 100") == 1
    assert "Percent is 0 to 100" not in model.told("planner")
    assert stuart(shop, "revert", second.commit).code == 0

    asks = stuart(shop, "why", "rebate", "--json").json["asks"]
    assert [(ask["commit"], ask["text"], ask["assumptions"], ask["undone"]) for ask in asks] == [
        (second.commit, "add a discount", [], True),
        (first.commit, "add a discount", ["Percent is 0 to 100"], False),
    ]
    assert stuart(shop, "why", "with_tax", "--json").json["asks"] == []
    assert stuart(shop, "why", "nothing_here").code == 1
