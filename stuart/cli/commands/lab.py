"""`stuart eval` and `stuart evolve`."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from stuart.cli.app import AGENTS, Invocation, command
from stuart.cli.asking import for_all_roles, option
from stuart.cli.commands.setup import optional_layout
from stuart.cli.output import ProgressView, Report, say
from stuart.errors import ModelError, StuartError
from stuart.events import Event, Progress
from stuart.wording import counted

if TYPE_CHECKING:
    from stuart.lab.job import Conditions
    from stuart.lab.problem import Problem

_MAX_PAD = 100_000
_MAX_WORKERS = 256


def _model(help_: str, **more: Any) -> Any:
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
Backend = Annotated[str | None, _model("Overrides the setting.")]
ModelName = Annotated[str | None, _model("Overrides the setting, for all roles.")]
Temperature = Annotated[float | None, _model("The same.")]
MaxSteps = Annotated[int, _model("Cap on requests. Default 200.", min=1)]
MaxTokens = Annotated[int | None, _model("Cap on tokens.", min=1)]
MaxCost = Annotated[float | None, _model("Cap on dollars.")]


@command(AGENTS, "eval --limit 10 --workers 2")
def eval_(
    invocation: Invocation,
    problem_set: ProblemSet = None,
    limit: Limit = None,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
    out: Out = None,
    resume: Resume = False,
    baseline: Annotated[
        Literal["whole-files"] | None, option("Instead of ask: all the source in one prompt.")
    ] = None,
    pad: Pad = 0,
    profile: ProfileFolder = None,
    backend: Backend = None,
    model: ModelName = None,
    temperature: Temperature = None,
    max_steps: MaxSteps = 200,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
) -> Report:
    """Measure a model and its prompts on problems with hidden tests."""
    from stuart.lab import evaluation, figures, pools, runs

    if baseline and profile:
        raise StuartError("The baseline uses no profile. Leave out one of the two.")
    flags = _flags(backend, model, temperature, max_tokens, max_cost)
    home, out = invocation.path(Path("stuart-eval")), out and invocation.path(out)
    given: dict[str, Any] = {"baseline": baseline, "pad": pad, "seed": seed, "max_steps": max_steps}
    problems, conditions = _set_up(invocation, problem_set, profile, flags, out or home, given)
    identity, view = evaluation.identity_of(problems, conditions), invocation.view
    with (
        pools.open_pool(conditions.settings, workers, scheduler, view) as pool,
        runs.open_run(home, out, identity, resume=resume) as folder,
        _resumable(folder),
    ):
        journal = runs.ResultFolder(folder / "results")
        results = evaluation.evaluate(problems[:limit], conditions, journal, pool, view)
        data = figures.summary(results, len(problems[:limit])) | given
        data["folder"] = str(folder)
        runs.write_json(folder / "summary.json", data)
    text = f"{_table(data)}\nResults and transcripts are in {folder}."
    if not (unscored := [one for one in results if not one.is_scored]):
        return Report(data, text)
    left = counted(data["total"] - data["scored"], "problem")
    error = f"{unscored[-1].reason} That leaves {left} unscored; --resume tries again."
    return Report(data, text, error=error, exit_code=ModelError.exit_code)


@command(AGENTS, "evolve --generations 8 --limit 18")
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
) -> Report:
    """Let a model improve the prompts and strategy, and confirm the gain on unseen problems."""
    from stuart.lab import evaluation, pools, runs
    from stuart.lab.archive import Archive
    from stuart.lab.evolution import Evolution, Split
    from stuart.llm.presets import resolve

    flags = _flags(backend, model, temperature, max_tokens, max_cost)
    home, out = invocation.path(Path("stuart-evolve")), out and invocation.path(out)
    given = {"pad": pad, "seed": seed, "max_steps": max_steps}
    problems, conditions = _set_up(invocation, problem_set, profile, flags, out or home, given)
    split, view = Split.of(problems[:limit], held_out), invocation.view
    own = {"limit": len(problems[:limit]), "held_out": len(split.held_out), "selection": selection}
    identity = evaluation.identity_of(problems, conditions) | own
    # The meta role runs here, even when the problems run on a cluster.
    resolve(conditions.settings)
    with (
        pools.open_pool(conditions.settings, workers, scheduler, view) as pool,
        runs.open_run(home, out, identity, resume=resume) as folder,
        _resumable(folder),
    ):
        data = Evolution(Archive(folder), split, conditions, pool, view).run(generations, selection)
    spent = f"{counted(data['usage']['tokens'], 'token')}; cost {_cost(data['usage'])}."
    return Report(data, f"{_conclusion(data)}\n{spent} The report is {data['report']}.")


class _LabView(ProgressView):
    def __call__(self, event: Event) -> None:
        from stuart.lab.evaluation import Attempted
        from stuart.lab.evolution import Judged

        match event:
            case Progress() if sys.stderr.isatty():
                self._draw(event)
            case Attempted(result):
                self.close()
                line = f"  {result.outcome.replace('_', ' '):<7} {result.id}  {result.reason}"
                say(line.partition("\n")[0][:160].rstrip(), colour="32" if result.passed else "2")
            case Judged(one):
                self.close()
                lineage = "" if one.parent is None else f" (from {one.parent})"
                ending = f"rejected. {one.rejected}" if one.rejected else f"{one.score:.0%}."
                say(f"Generation {one.number}{lineage}: {ending} {one.summary}", colour="1")
            case _:
                super().__call__(event)


def _flags(
    backend: str | None,
    model: str | None,
    temperature: float | None,
    max_tokens: int | None,
    max_cost: float | None,
) -> dict[str, object]:
    caps = {"max_tokens": max_tokens, "max_cost": max_cost}
    return for_all_roles(model, temperature) | caps | {"backend": backend}


def _set_up(
    invocation: Invocation,
    problem_set: Path | None,
    profile: Path | None,
    flags: Mapping[str, object],
    results: Path,
    given: Mapping[str, Any],
) -> tuple[list["Problem"], "Conditions"]:
    from stuart import settings
    from stuart.lab import isolation, problem, profiles, sets
    from stuart.lab.job import Conditions

    invocation.view = _LabView()
    path = invocation.path(problem_set) if problem_set else problem.SHIPPED
    conditions = Conditions(
        settings=isolation.for_experiments(settings.load(optional_layout(invocation), flags)),
        profile=profiles.read_profile(profile and invocation.path(profile)),
        concealed=(path.resolve(), results.resolve()),
        **given,
    )
    return problem.shuffled(sets.load(path), conditions.seed), conditions


class _Interrupted(StuartError):
    exit_code = 130


@contextmanager
def _resumable(folder: Path) -> Iterator[None]:
    kept = f"What is finished is kept in {folder}; the same command with --resume goes on."
    try:
        yield
    except KeyboardInterrupt:
        raise _Interrupted(f"Interrupted. {kept}") from None
    except ModelError as error:
        raise ModelError(f"{error} {kept}") from None


def _table(data: Mapping[str, Any]) -> str:
    rows = [["", "passed", "rate", "95% interval", "attempts", "rejected calls", "tokens", "cost"]]
    for name, part in (*data["by_difficulty"].items(), ("all", data)):
        rates = ["-", "-"]
        if part["scored"]:
            rates = [f"{part['pass_rate']:.0%}", "{:.0%} to {:.0%}".format(*part["interval"])]
        counts = (f"{part[key]:,}" for key in ("attempts", "rejected_calls", "tokens"))
        rows.append([name, f"{part['passed']} of {part['scored']}", *rates, *counts, _cost(part)])
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ("  ".join([name.ljust(first), *map(str.rjust, rest, widths)]) for name, *rest in rows)
    return "\n".join([*lines, f"The largest request was {data['largest_request']:,} tokens."])


def _cost(figures: Mapping[str, Any]) -> str:
    return "unknown" if figures["cost"] is None else f"${figures['cost']:.4f}"


def _conclusion(data: Mapping[str, Any]) -> str:
    import shlex

    if (confirmation := data["confirmation"]) is None:
        if data["generations"][0]["score"] == 1:
            return "The starting profile solves every training problem. Try a harder set."
        return "No generation beat the starting profile."
    evidence = (
        "it solved {passed} of {total} held-out problems, and the starting profile {start_passed} "
        "(sign test, p = {p_value:.2g})."
    ).format_map(confirmation)
    if not data["winner"]:
        return f"Generation {data['best']} led, but was not confirmed: {evidence}"
    usage = f'stuart ask --profile {shlex.quote(data["winner"])} "..."'
    return f"Generation {data['best']} is confirmed: {evidence}\nUse it with `{usage}`."
