import csv
import io

from ledger.entries import Entry, date_order
from ledger.importing import parse_csv


def format_row(entry: Entry) -> str:
    """Write one entry as a CSV row, with its line ending."""
    out = io.StringIO()
    cells = [entry.date.isoformat(), str(entry.amount), entry.description, entry.category]
    csv.writer(out, lineterminator="\n").writerow(cells)
    return out.getvalue()


def reads_back(entry: Entry) -> bool:
    """Say whether import would read the entry's row from a UTF-8 file unchanged."""
    try:
        data = format_row(entry).encode("utf-8")
        # Reading a text file turns carriage returns into newlines.
        return b"\r" not in data and parse_csv(data.decode("utf-8")) == [entry]
    except (ValueError, csv.Error):
        return False


def format_csv(entries: list[Entry]) -> str:
    """Write a header and the entries by date; raise ValueError if one would not read back."""
    rows = ["date,amount,description,category\n"]
    for number, index in enumerate(date_order(entries), start=1):
        if not reads_back(entries[index]):
            raise ValueError(
                f"cannot export entry {number}: import would alter or reject it (look for outer"
                " spaces, carriage returns, an empty category or over two decimal places)"
            )
        rows.append(format_row(entries[index]))
    return "".join(rows)
