"""`stuart demo`: an ask from a recording."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from stuart.cli.app import SET_UP, Invocation, command
from stuart.cli.asking import report_of
from stuart.cli.output import Report, say


@command(SET_UP, "demo")
def demo(
    invocation: Invocation,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")] = Path(
        "stuart-demo"
    ),
) -> Report:
    """Watch a real ask on a small new project. The replies are recorded: no key, no network."""
    import shlex

    from stuart import demo
    from stuart.agent import pipeline
    from stuart.cli.ask_view import AskView
    from stuart.llm.replay import Replay

    invocation.view = AskView()
    invocation.directory = demo.set_up(invocation.path(folder))
    say("The model's replies are recorded. The edits, the tests and the commit are real.\n")
    say(f'$ stuart ask "{demo.ASK}"', colour="1")
    report = report_of(pipeline.ask(invocation.workspace(), demo.ASK, Replay(demo.RECORDING)))
    following = (
        f"\n\nNext, try:\n  cd {shlex.quote(str(invocation.directory))}\n  stuart log\n"
        f"  stuart show {demo.RECORD}\n"
        '  stuart ask "your own request"    # after setting OPENAI_API_KEY, or with Ollama'
    )
    data = {**(report.data or {}), "root": str(invocation.directory), "recorded": True}
    return replace(report, data=data, text=report.text + following)
