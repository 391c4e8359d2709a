"""`stuart eval` and `stuart evolve`."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from stuart.cli.app import Invocation, command, option
from stuart.cli.output import ProgressView, say
from stuart.events import Event, Progress
from stuart.results import Result

_MAX_PAD = 100_000
_MAX_WORKERS = 256


def _model_option(help_: str, **more: Any) -> Any:
    return option(help_, rich_help_panel="Model, and caps for each problem", **more)


ProblemSet = Annotated[
    Path | None,
    typer.Argument(metavar="[SET]", help="Default: Stuart's own 50 problems.", show_default=False),
]
Limit = Annotated[int | None, option("Use this many problems, of mixed difficulty.", min=1)]
Seed = Annotated[int, option("Decides which problems, and the padding. Default 0.")]
Workers = Annotated[
    int | None,
    option("Problems at once. Default 1, or all a cluster can.", min=1, max=_MAX_WORKERS),
]
Scheduler = Annotated[str | None, option("Run on this Dask cluster.", metavar="ADDRESS")]
Out = Annotated[Path | None, option("Keep the run in this folder.", metavar="DIR")]
Resume = Annotated[bool, option("Go on with the last run like this one.", "--resume")]
Pad = Annotated[int, option("Add this many unrelated records.", min=0, max=_MAX_PAD)]
ProfileFolder = Annotated[Path | None, option("A folder of prompts and strategy.", metavar="DIR")]
Backend = Annotated[str | None, _model_option("Overrides the setting.")]
ModelName = Annotated[str | None, _model_option("Overrides the setting, for all roles.")]
Temperature = Annotated[float | None, _model_option("Overrides the setting, for all roles.")]
MaxSteps = Annotated[int, _model_option("Cap on requests. Default 200.", min=1)]
MaxTokens = Annotated[int | None, _model_option("Cap on tokens.", min=1)]
MaxCost = Annotated[float | None, _model_option("Cap on dollars.")]
MaxTotalCost = Annotated[float | None, option("Cap on dollars, for the whole run.")]


@command("eval --limit 10 --workers 2")
def eval_(
    invocation: Invocation,
    problem_set: ProblemSet = None,
    from_git: Annotated[
        int | None, option("Make problems from the last N suitable commits.", metavar="N", min=1)
    ] = None,
    repo: Annotated[
        Path | None, option("The repository for --from-git. Default: this one.", metavar="DIR")
    ] = None,
    agent: Annotated[
        str | None,
        option("Score this shell command instead. The request is its stdin.", metavar="COMMAND"),
    ] = None,
    agent_timeout: Annotated[
        float, option("Its time for each request. Default 1800.", metavar="SECONDS")
    ] = 1800,
    allow_install: Annotated[
        bool, option("Install the packages that a SlopCodeBench solution names.", "--allow-install")
    ] = False,
    limit: Limit = None,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
    out: Out = None,
    resume: Resume = False,
    baseline: Annotated[
        Literal["whole-files", "plain"] | None,
        option(
            "Instead of ask: all the source in one prompt, with file edits or for a code block."
        ),
    ] = None,
    pad: Pad = 0,
    profile: ProfileFolder = None,
    backend: Backend = None,
    model: ModelName = None,
    temperature: Temperature = None,
    max_steps: MaxSteps = 200,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
    max_total_cost: MaxTotalCost = None,
) -> Result:
    """Measure a model and its prompts, or another agent, on problems with hidden tests."""
    invocation.view = _LabView()
    return invocation.project().eval(**invocation.arguments)


@command("evolve --generations 8 --limit 18")
def evolve(
    invocation: Invocation,
    problem_set: ProblemSet = None,
    generations: Annotated[int, option("Profiles to try, in all. Default 5.", min=1)] = 5,
    selection: Annotated[
        Literal["best", "score_prop", "random", "latest"],
        option("How a parent is picked. Default score_prop."),
    ] = "score_prop",
    held_out: Annotated[
        int | None, option("Problems kept for confirming. Default: a third.", min=1)
    ] = None,
    limit: Limit = None,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
    out: Out = None,
    resume: Resume = False,
    pad: Pad = 0,
    profile: ProfileFolder = None,
    backend: Backend = None,
    model: ModelName = None,
    temperature: Temperature = None,
    max_steps: MaxSteps = 200,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
    max_total_cost: MaxTotalCost = None,
) -> Result:
    """Let a model improve the prompts and strategy, and confirm the gain on unseen problems."""
    invocation.view = _LabView()
    return invocation.project().evolve(**invocation.arguments)


class _LabView(ProgressView):
    def __call__(self, event: Event) -> None:
        from stuart import GenerationJudged, ProblemAttempted

        match event:
            case Progress() if sys.stderr.isatty():
                self._draw(event)
            case ProblemAttempted(result):
                self.close()
                line = f"  {result.outcome.replace('_', ' '):<7} {result.id}  {result.reason}"
                say(line.partition("\n")[0][:160].rstrip(), colour="32" if result.passed else "2")
            case GenerationJudged(judged):
                self.close()
                lineage = "" if judged.parent is None else f" (from {judged.parent})"
                ending = (
                    f"rejected. {judged.rejected}" if judged.rejected else f"{judged.score:.0%}."
                )
                say(f"Generation {judged.number}{lineage}: {ending} {judged.summary}", colour="1")
            case _:
                super().__call__(event)
