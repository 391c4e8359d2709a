"""An evolution as one HTML page, with no script and nothing to fetch."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from stuart.lab.figures import interval
from stuart.layout import read_text, write_atomically


def write_report(path: Path, summary: Mapping[str, Any]) -> None:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["percent"] = "{:.0%}".format
    size = len(summary["training"])
    page = environment.from_string(read_text(Path(__file__).with_name("report.html.j2"))).render(
        summary, interval=lambda score: interval(round(score * size), size)
    )
    write_atomically(path, page.encode())
