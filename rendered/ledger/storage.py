import json
from pathlib import Path

from ledger.entries import DEFAULT_CATEGORY, Entry, parse_amount, parse_date


def load_entries(path: Path) -> list[Entry]:
    """Read the entries in order; [] if the file is missing. Older rows get the default category."""
    if not path.exists():
        return []
    return [
        Entry(
            parse_amount(row["amount"]),
            row["description"],
            parse_date(row["date"]),
            row.get("category", DEFAULT_CATEGORY),
        )
        for row in json.loads(path.read_text(encoding="utf-8"))
    ]


def save_entries(path: Path, entries: list[Entry]) -> None:
    """Create or replace the file with a JSON list of the entries."""
    rows = [
        {
            "amount": str(e.amount),
            "description": e.description,
            "date": e.date.isoformat(),
            "category": e.category,
        }
        for e in entries
    ]
    path.write_text(json.dumps(rows, indent=2) + "\n", encoding="utf-8")
