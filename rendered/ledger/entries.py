import datetime
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation

DEFAULT_CATEGORY = "other"


@dataclass(frozen=True)
class Entry:
    """One expense."""

    amount: Decimal
    description: str
    date: datetime.date
    category: str = DEFAULT_CATEGORY


def parse_amount(text: str) -> Decimal:
    """Return the exact amount; raise ValueError unless it is a finite number."""
    try:
        amount = Decimal(text)
        if amount.is_finite():
            return amount
    except InvalidOperation:
        pass
    raise ValueError(f"invalid amount: {text!r}")


def parse_date(text: str) -> datetime.date:
    """Parse exactly YYYY-MM-DD; raise ValueError otherwise."""
    try:
        day = datetime.date.fromisoformat(text)
        if day.isoformat() == text:
            return day
    except ValueError:
        pass
    raise ValueError(f"invalid date: {text!r} (use YYYY-MM-DD)")


def parse_month(text: str) -> datetime.date:
    """Return the first day of a month written exactly YYYY-MM; raise ValueError otherwise."""
    try:
        return parse_date(f"{text}-01")
    except ValueError:
        raise ValueError(f"invalid month: {text!r} (use YYYY-MM)") from None


def parse_new_amount(text: str) -> Decimal:
    """Like parse_amount, but refuse more than two decimal places, which only stored amounts may have."""
    amount = parse_amount(text)
    if int(amount.as_tuple().exponent) < -2:
        raise ValueError(f"invalid amount: {text!r} (at most two decimal places)")
    return amount


def date_order(entries: list[Entry]) -> list[int]:
    """Return the entries' indexes, oldest first, ties in stored order; entry number N is the Nth."""
    return sorted(range(len(entries)), key=lambda index: entries[index].date)


def remove_entry(entries: list[Entry], number: str) -> list[Entry]:
    """Return the entries without the one with that number; raise ValueError if there is none."""
    if not (number.isdecimal() and 1 <= int(number) <= len(entries)):
        raise ValueError(f"invalid entry number: {number!r} (see list)")
    index = date_order(entries)[int(number) - 1]
    return entries[:index] + entries[index + 1 :]
