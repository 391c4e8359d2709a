"""The plain baseline: one request for a code block, as in a chat, and no tests."""

from contextlib import suppress

from stuart.agent.events import Replied, TurnStarted
from stuart.agent.stepwise.blocks import puts_in
from stuart.agent.stepwise.finding import Finder, definitions_of
from stuart.agent.stepwise.questions import ONE_BLOCK, SYSTEM
from stuart.agent.usage import Meter
from stuart.agent.views import Views
from stuart.edit.put import put
from stuart.errors import Refused
from stuart.events import Emit
from stuart.llm.messages import Request, Said
from stuart.markup import fenced
from stuart.records.tree import Tree
from stuart.workspace.workspace import Workspace

_ONLY_CHANGES = "Give only the definitions that are new or change, each one whole."


def answer_plainly(workspace: Workspace, request: str, meter: Meter, emit: Emit) -> Tree:
    """The tree with the reply's definitions put where they belong, as a person would."""
    tree, index, views = workspace.tree, workspace.index, Views(workspace)
    code = list(tree.files(filter(views.is_under_test, tree.stamps)))
    code = sorted((file for file in code if file.text), key=lambda file: file.path)
    sections = [f"{file.path}\n{fenced(file.text or '', 'python')}" for file in code]
    instructions = [_ONLY_CHANGES, ONE_BLOCK] if code else [ONE_BLOCK]
    prompt = "\n\n".join([*sections, request, *instructions])
    emit(TurnStarted("coder", prompt))
    reply = meter.complete(Request("coder", SYSTEM, [Said(prompt)], ()))
    emit(Replied("coder", reply, meter.usage.report()))
    place = Finder(tree, index, views).place(request, (), lambda question, options: None)
    known = [*(place.known if place else ()), *definitions_of(code)]
    puts = puts_in(reply.text, tree, known, place.module if place else "main")
    for target, source in puts.items():
        with suppress(Refused):
            tree = tree.changed(put(tree, index, target, source).changes)
    return tree
