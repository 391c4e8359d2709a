"""An evolution's result, for a person to read: a conclusion, and an HTML page."""

import shlex
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from stuart.lab.figures import SIGNIFICANCE, Spending, interval
from stuart.lab.results import EvolveResult
from stuart.layout import read_text, write_atomically
from stuart.wording import counted

_NEEDS = (
    f"A winner never crashes, and needs p of at most {SIGNIFICANCE}, divided by the number of "
    "generations that have tried those problems."
)


def evolve_text(result: EvolveResult) -> str:
    spent = f"{counted(result.usage.tokens, 'token')}; cost {_cost(result.usage)}."
    return f"{_conclusion(result)}\n{spent} The report is {result.report}."


def write_page(result: EvolveResult) -> None:
    """Write `result.report`, a page that has no script and fetches nothing."""
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["percent"] = "{:.0%}".format
    size = len(result.training)
    page = environment.from_string(read_text(Path(__file__).with_name("report.html.j2"))).render(
        vars(result), interval=lambda score: interval(round(score * size), size)
    )
    write_atomically(result.report, page.encode())


def _cost(spending: Spending) -> str:
    return "unknown" if spending.cost is None else f"${spending.cost:.4f}"


def _conclusion(result: EvolveResult) -> str:
    if (confirmation := result.confirmation) is None:
        if result.generations[0].score == 1:
            return "The starting profile solves every training problem. Try a harder set."
        return "No generation beat the starting profile."
    evidence = (
        f"it solved {confirmation.passed} of {confirmation.total} held-out problems, and the "
        f"starting profile {confirmation.start_passed} (sign test, p = {confirmation.p_value:.2g})."
    )
    if not result.winner:
        return f"Generation {result.best} led, but was not confirmed: {evidence}\n{_NEEDS}"
    usage = f'stuart ask --profile {shlex.quote(str(result.winner))} "..."'
    return f"Generation {result.best} is confirmed: {evidence}\nUse it with `{usage}`."
