import json
from decimal import Decimal
from pathlib import Path

from ledger.entries import DEFAULT_CATEGORY, Entry, parse_amount, parse_date


def load_entries(path: Path) -> list[Entry]:
    """Read the entries in order; [] if the file is missing. Older rows get the default category."""
    return [
        Entry(
            parse_amount(row["amount"]),
            row["description"],
            parse_date(row["date"]),
            row.get("category", DEFAULT_CATEGORY),
        )
        for row in read_ledger(path)["entries"]
    ]


def save_entries(path: Path, entries: list[Entry]) -> None:
    """Replace the file's entries, keeping its budgets; create it if missing."""
    rows = [
        {
            "amount": str(e.amount),
            "description": e.description,
            "date": e.date.isoformat(),
            "category": e.category,
        }
        for e in entries
    ]
    write_ledger(path, {**read_ledger(path), "entries": rows})


def read_ledger(path: Path) -> dict:
    """Read the raw "entries" and "budgets"; a plain list is entries alone, a missing file is empty."""
    data = json.loads(path.read_text(encoding="utf-8")) if path.exists() else []
    return {"entries": data, "budgets": {}} if isinstance(data, list) else data


def write_ledger(path: Path, data: dict) -> None:
    """Write the raw "entries" and "budgets", as a plain list if there are no budgets."""
    content = data if data["budgets"] else data["entries"]
    path.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def load_budgets(path: Path) -> dict[str, Decimal]:
    """Read the monthly budgets by category; {} if there are none."""
    return {name: parse_amount(text) for name, text in read_ledger(path)["budgets"].items()}


def save_budgets(path: Path, budgets: dict[str, Decimal]) -> None:
    """Replace the file's budgets, keeping its entries; create it if missing."""
    texts = {name: str(amount) for name, amount in budgets.items()}
    write_ledger(path, {**read_ledger(path), "budgets": texts})
