"""Answer a question from the code, changing nothing."""

import re
from dataclasses import dataclass, field

from stuart.agent.memory import PastAsk, recall, remember
from stuart.agent.profile import Briefing, Profile
from stuart.agent.roles import Roles
from stuart.agent.tracebacks import records_in
from stuart.agent.transcript import Transcript
from stuart.agent.usage import CapReached, Meter
from stuart.agent.views import Views
from stuart.debug import without_secrets
from stuart.errors import Refused, StuartError
from stuart.events import EventBus
from stuart.llm.messages import Model
from stuart.person import Person
from stuart.results import Result
from stuart.store.details import AskUsage
from stuart.tools.context import ToolContext
from stuart.wording import listed
from stuart.workspace.disk import as_on_disk
from stuart.workspace.workspace import Workspace

_CITED = re.compile(r"`([\w./]+:[A-Za-z_][\w.#]*)(?:\(\))?`")
_MAX_STEPS = 200


@dataclass(frozen=True, kw_only=True)
class ExplainResult(Result):
    """`cited` are the records that the answer names, each of which exists."""

    text: str
    usage: AskUsage = field(default_factory=AskUsage)
    cited: list[str] = field(default_factory=list)


def explain(
    workspace: Workspace, question: str, model: Model, events: EventBus, *, follow_up: bool
) -> ExplainResult:
    question = without_secrets(question.encode(errors="replace").decode().strip())
    if not question:
        raise StuartError('The question is empty. Try `stuart explain "how is tax added?"`.')
    settings, layout = workspace.settings, workspace.layout
    meter = Meter(model, _MAX_STEPS, settings.max_tokens, settings.max_cost)
    roles = Roles(workspace, meter, Profile(), Person(), Views(workspace), events)
    roles.require_room(question)
    earlier = roles.views.earlier(recall(layout) if follow_up else [])
    with (
        workspace.seeing(as_on_disk(workspace)),
        events.subscribed(Transcript(layout.scratch("transcripts"))),
    ):
        try:
            text, cited = answer(roles, Briefing(question, earlier=earlier))
        except CapReached as cap:
            return ExplainResult(ok=False, text=f"Stopped at {cap}.", usage=meter.usage.report())
    remember(layout, PastAsk(text=question, status="answered", said=text), goes_on=True)
    return ExplainResult(text=text, usage=meter.usage.report(), cited=cited)


def answer(roles: Roles, briefing: Briefing, given: tuple[str, ...] = ()) -> tuple[str, list[str]]:
    """The answer, with a warning of any record that it invents, and the records that it cites."""
    tree = roles.workspace.tree
    text = roles.explain(briefing, [*given, *records_in(briefing.ask, tree)[:5]])
    if text is None:
        raise Refused("The model gave no answer. Ask a narrower question, or try another model.")
    cited, invented = [], []
    for name in dict.fromkeys(_CITED.findall(text)):
        try:
            cited.append(ToolContext(roles.workspace).locate_to_read(name)[0].name)
        except Refused:
            if _passes_for_a_record(roles.workspace, name):
                invented.append(name)
    text = text.strip()
    if invented:
        text += f"\n\nNo record is named {listed(invented)}, so doubt what is said of it."
    return without_secrets(text), list(dict.fromkeys(cited))


def _passes_for_a_record(workspace: Workspace, name: str) -> bool:
    """Other things have a colon too, such as `app:route`, which a package's code then mentions."""
    (place, _, local), tree = name.partition(":"), workspace.tree
    if not (module := tree.find(place)):
        return False
    is_app = place.isidentifier() and module.path.endswith("/__init__.py")
    return not (is_app and local.isidentifier() and workspace.index.mentioning(tree, local))
