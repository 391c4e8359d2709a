import pytest

from stuart.agent import strategy_code
from stuart.agent.strategy_code import StrategyCode
from stuart.errors import ProfileFault
from stuart.lab.problem import SHIPPED
from stuart.strategy import Attempt
from tests.support.asking import WRONG, put
from tests.support.environments import needs_bubblewrap
from tests.support.projects import SHOP, make_project
from tests.support.scripted import asked

pytestmark = needs_bubblewrap

ATTEMPT = Attempt("Add tax", 1, 2, 0, [], False, "continue")
IMPATIENT = """
from stuart.strategy import Attempt, Context, Step

def choose_context(context: Context) -> list[str]:
    print("thinking", end="")
    taxed = [one.name for one in context.candidates if "with_tax" in one.signature]
    return [*taxed, "tests.test_cart"]

def next_step(attempt: Attempt) -> Step:
    return "give_up" if "190 == 180" in attempt.errors[0] else attempt.suggested
"""


def test_it_chooses_the_context_and_the_next_step_but_only_when_asked_for(tmp_path):
    root = make_project(tmp_path, SHOP | {"strategy.py": IMPATIENT, "own/strategy.py": IMPATIENT})
    result, model = asked(root, coder=[put(WRONG)], profile=root / "rendered/own")
    told = model.told("architect")
    assert (result.status, model.roles[3:]) == ("gave_up", ["coder"])
    assert "(1 + TAX)" in told and "sum(prices)" not in told and "assert" not in told


def test_it_has_no_key_and_no_sight_of_problems_or_the_users_files(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-key-for-the-tests")
    (tmp_path / "hidden.py").write_text("")
    paths = [str(tmp_path / "hidden.py"), str(next(SHIPPED.glob("*.toml")))]
    source = f"""
import os
def next_step(attempt):
    has_seen = "dummy-key" in str(os.environ) or any(map(os.path.exists, {paths}))
    return "give_up" if has_seen else "reflect"
"""
    assert StrategyCode(source).next_step(ATTEMPT) == "reflect"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def next_step(:", "SyntaxError"),
        ("def next_step(attempt): return attempt.nothing", "AttributeError"),
        ("def next_step(attempt): return 'commit'", '"commit"'),
        ("raise SystemExit", "nothing"),
        ("while True: pass", "takes over"),
    ],
)
def test_a_crash_a_hang_or_a_wrong_answer_is_the_profiles_fault(source, cause, monkeypatch):
    if "while" in source:
        monkeypatch.setattr(strategy_code, "SECONDS", 0.3)
    with pytest.raises(ProfileFault, match=cause):
        StrategyCode(source).next_step(ATTEMPT)
