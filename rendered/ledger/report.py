import datetime
from collections.abc import Iterable
from decimal import Decimal

from ledger.entries import Entry, date_order


def format_amount(amount: Decimal) -> str:
    """Write an amount with at least two decimals, never rounded."""
    whole, _, fraction = f"{amount:f}".partition(".")
    return f"{whole}.{fraction:0<2}"


def format_entries(
    entries: list[Entry],
    category: str | None = None,
    month: datetime.date | None = None,
    search: str | None = None,
) -> list[str]:
    """Number all entries by date; return aligned lines of those matching every given filter, then their total."""
    shown = [
        (number, entries[index])
        for number, index in enumerate(date_order(entries), start=1)
        if category is None or entries[index].category.casefold() == category.casefold()
        if month is None or entries[index].date.replace(day=1) == month.replace(day=1)
        if search is None or search.casefold() in entries[index].description.casefold()
    ]
    total = format_amount(sum((e.amount for _, e in shown), Decimal(0)))
    if not shown:
        return [f"Total  {total}"]
    rows = [
        (str(number), e.date.isoformat(), e.category, e.description, format_amount(e.amount))
        for number, e in shown
    ]
    rows.append(("", "Total", "", "", total))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(f"{cell:{align}{width}}" for cell, align, width in zip(row, "><<<>", widths, strict=True))
        for row in rows
    ]


def sum_by_category(entries: list[Entry], always: Iterable[str] = ()) -> list[tuple[str, Decimal]]:
    """Return each casefolded category, and those in always, with its sum, largest first, ties by name."""
    sums = {name.casefold(): Decimal(0) for name in always}
    for e in entries:
        key = e.category.casefold()
        sums[key] = sums.get(key, Decimal(0)) + e.amount
    return sorted(sums.items(), key=lambda item: (-item[1], item[0]))


def format_remaining(spent: Decimal, budget: Decimal | None) -> str:
    """Say how much of the budget is left, or by how much it is over; empty if there is none."""
    if budget is None:
        return ""
    return f"{format_amount(abs(budget - spent))} {'left' if spent <= budget else 'over'}"


def format_report(
    entries: list[Entry], month: datetime.date, budgets: dict[str, Decimal] | None = None
) -> list[str]:
    """Return aligned lines of the month's spending in each category against any budget, then the total."""
    budgets = budgets or {}
    in_month = [e for e in entries if e.date.replace(day=1) == month.replace(day=1)]
    sums = sum_by_category(in_month, budgets)
    total = sum((amount for _, amount in sums), Decimal(0))
    rows = [
        (name, format_amount(spent), format_remaining(spent, budgets.get(name)))
        for name, spent in sums
    ]
    rows.append(("Total", format_amount(total), ""))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        f"{name:<{widths[0]}}  {amount:>{widths[1]}}  {note}".rstrip()
        for name, amount, note in rows
    ]
