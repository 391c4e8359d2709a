"""An evaluation's figures, for a person to read."""

from stuart.lab.figures import RunFigures
from stuart.lab.job import ProblemResult
from stuart.lab.results import EvalResult

_HEADINGS = ["", "passed", "rate", "95% interval", "attempts", "rejected calls", "tokens", "cost"]


def eval_table(result: EvalResult, remark: str = "") -> str:
    parts = (*result.by_difficulty.items(), ("all", result))
    lines = _aligned([_HEADINGS, *([name, *_cells(part)] for name, part in parts)])
    for problem in result.problems:
        lines += _checkpoint_lines(problem)
    if result.largest_request is not None:
        lines.append(f"The largest request was {result.largest_request:,} tokens.")
    lines += [remark, f"Results and transcripts are in {result.folder}."]
    return "\n".join(filter(None, lines))


def _checkpoint_lines(problem: ProblemResult) -> list[str]:
    if not problem.checkpoints:
        return []
    rows = [[problem.id, "hidden tests", "ended as", "tokens"]]
    for step in problem.checkpoints:
        tests = f"{step.tests_passed:,} of {step.tests_total:,}" if step.is_scored else "-"
        ending = step.status if step.is_scored else step.outcome
        tokens = f"{step.usage.tokens:,}" if step.usage else "unknown"
        rows.append([f"  {step.id}", tests, ending.replace("_", " "), tokens])
    return [*_aligned(rows), f"  Its final code is in {problem.code}." if problem.code else ""]


def _cells(part: RunFigures) -> list[str]:
    rates = ["-", "-"]
    if part.interval:
        rates = [f"{part.pass_rate:.0%}", "{:.0%} to {:.0%}".format(*part.interval)]
    counts = [f"{part.attempts:,}", f"{part.rejected_calls:,}"]
    if part.tokens is None:
        counts = ["-", "-"]
    tokens = "unknown" if part.tokens is None else f"{part.tokens:,}"
    cost = "unknown" if part.cost is None else f"${part.cost:.4f}"
    return [f"{part.passed} of {part.scored}", *rates, *counts, tokens, cost]


def _aligned(rows: list[list[str]]) -> list[str]:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([name.ljust(first), *map(str.rjust, rest, widths)]) for name, *rest in rows]
