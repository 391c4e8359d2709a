from decimal import Decimal

from ledger.entries import Entry


def format_amount(amount: Decimal) -> str:
    """Write an amount with at least two decimals, never rounded."""
    whole, _, fraction = f"{amount:f}".partition(".")
    return f"{whole}.{fraction:0<2}"


def format_entries(entries: list[Entry]) -> list[str]:
    """Return aligned lines of date, category, description and amount, oldest first, then the total."""
    total = format_amount(sum((e.amount for e in entries), Decimal(0)))
    if not entries:
        return [f"Total  {total}"]
    rows = [
        (e.date.isoformat(), e.category, e.description, format_amount(e.amount))
        for e in sorted(entries, key=lambda e: e.date)
    ]
    rows.append(("Total", "", "", total))
    widths = [max(map(len, column)) for column in zip(*rows)]
    return [
        f"{day:<{widths[0]}}  {category:<{widths[1]}}  {text:<{widths[2]}}  {amount:>{widths[3]}}"
        for day, category, text, amount in rows
    ]
