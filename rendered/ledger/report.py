import datetime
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


def sum_by_category(entries: list[Entry]) -> list[tuple[str, Decimal]]:
    """Return each category with its sum, largest first, ties by name."""
    sums: dict[str, Decimal] = {}
    for e in entries:
        sums[e.category] = sums.get(e.category, Decimal(0)) + e.amount
    return sorted(sums.items(), key=lambda item: (-item[1], item[0]))


def format_month(entries: list[Entry], month: datetime.date) -> list[str]:
    """Return aligned lines of the month's spending in each category, then the total."""
    sums = sum_by_category([e for e in entries if e.date.replace(day=1) == month.replace(day=1)])
    total = sum((amount for _, amount in sums), Decimal(0))
    rows = [(name, format_amount(amount)) for name, amount in [*sums, ("Total", total)]]
    widths = [max(map(len, column)) for column in zip(*rows)]
    return [f"{name:<{widths[0]}}  {amount:>{widths[1]}}" for name, amount in rows]
