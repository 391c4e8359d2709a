"""What is checked and said before an ask spends anything."""

from typing import get_args

from stuart.agent.aims import tests_to_mend
from stuart.agent.roles import Roles
from stuart.agent.state import AskState
from stuart.agent.stops import CannotSee
from stuart.events import Notice
from stuart.gate.pytest.outcomes import family_of
from stuart.settings import Role

_LIKELY_HITS = 10


def require_an_environment(roles: Roles, state: AskState) -> None:
    """Stop if the gate could not see the code that the ask is about."""
    workspace = roles.workspace
    tree = workspace.committed
    hits = workspace.index.search(tree, state.text[:1000], _LIKELY_HITS)
    given = [target.path for target in roles.views.locate_all(state.with_names)]
    code = [hit.path for hit in hits if not roles.views.is_test(hit.path)]
    verdict = workspace.gate.before_a_change(tree, given or code[:1])
    failing = [*verdict.failed, *verdict.known_failures, *(entry.test for entry in verdict.blind)]
    state.to_mend = state.to_mend or tests_to_mend(state.aim.request, failing)
    is_blind = any(family_of(entry.test) not in state.to_mend for entry in verdict.unseen)
    # A stopped ask's draft may already bring what is missing.
    if is_blind and not workspace.draft.paths:
        raise CannotSee(verdict)


def name_unknown_prices(roles: Roles, state: AskState) -> None:
    if state.is_follow_up:
        return
    # A resumed ask may have only its gate and its commit left, and then no model.
    tasks_left = len(state.tasks) - state.finished
    if state.tasks and (tasks_left == 0 or (tasks_left == 1 and state.current.is_done_if_green)):
        return
    models = (roles.traits(role) for role in get_args(Role) if role != "meta")
    if names := list(dict.fromkeys(model.name for model in models if model.lacks_price)):
        most = roles.workspace.settings.max_tokens
        roles.emit(
            Notice(
                f"No price is known for {', '.join(names)}. Unless the server gives one, "
                f"--max-cost cannot stop this ask; --max-tokens ({most:,}) does."
            )
        )
