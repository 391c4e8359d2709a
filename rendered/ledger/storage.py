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


def check_row(row: object) -> None:
    """Raise ValueError unless the row is a valid stored entry."""
    if not isinstance(row, dict):
        raise ValueError("an entry is not an object")
    fields = {"category": DEFAULT_CATEGORY, **row}
    for key in ("amount", "description", "date", "category"):
        if not isinstance(fields.get(key), str):
            raise ValueError(f"an entry's {key} is missing or not a string")
    parse_amount(row["amount"])
    parse_date(row["date"])


def parse_ledger(text: str) -> dict:
    """Return the raw "entries" and "budgets" (a plain list is entries alone), or raise ValueError."""
    data = json.loads(text)
    if isinstance(data, list):
        data = {"entries": data, "budgets": {}}
    if not (
        isinstance(data, dict)
        and isinstance(data.get("entries"), list)
        and isinstance(data.get("budgets"), dict)
    ):
        raise ValueError("expected a list of entries, or entries and budgets")
    for row in data["entries"]:
        check_row(row)
    for name, amount in data["budgets"].items():
        if not isinstance(amount, str):
            raise ValueError(f"the budget for {name!r} is not a string")
        parse_amount(amount)
    return data


def read_ledger(path: Path) -> dict:
    """Read the raw "entries" and "budgets", empty if missing; raise ValueError if unreadable or damaged."""
    try:
        return parse_ledger(path.read_text(encoding="utf-8"))
    except FileNotFoundError:
        return {"entries": [], "budgets": {}}
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        raise ValueError(f"{path} is damaged: {error}") from error


def write_ledger(path: Path, data: dict) -> None:
    """Write the raw "entries" and "budgets", as a plain list if no budgets; raise ValueError on failure."""
    content = data if data["budgets"] else data["entries"]
    try:
        path.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
    except OSError as error:
        raise ValueError(f"cannot write {path}: {error.strerror}") from error


def load_budgets(path: Path) -> dict[str, Decimal]:
    """Read the monthly budgets by casefolded category, adding up those that differ only in case."""
    budgets: dict[str, Decimal] = {}
    for name, text in read_ledger(path)["budgets"].items():
        key = name.casefold()
        budgets[key] = budgets.get(key, Decimal(0)) + parse_amount(text)
    return budgets


def save_budgets(path: Path, budgets: dict[str, Decimal]) -> None:
    """Replace the file's budgets, keeping its entries; create it if missing."""
    texts = {name: str(amount) for name, amount in budgets.items()}
    write_ledger(path, {**read_ledger(path), "budgets": texts})
