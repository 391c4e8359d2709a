import csv
import io

from ledger.entries import DEFAULT_CATEGORY, Entry, parse_date, parse_new_amount


def is_header(cells: list[str]) -> bool:
    """Say whether the cells are the column names, in any case."""
    names = [cell.lower() for cell in cells]
    return names[:3] == ["date", "amount", "description"] and names[3:] in ([], ["category"])


def parse_row(cells: list[str]) -> Entry:
    """Make an entry of date, amount, description and optional category, or raise ValueError."""
    if len(cells) not in (3, 4):
        raise ValueError(f"expected 3 or 4 columns, found {len(cells)}")
    day = parse_date(cells[0])
    category = cells[3] if len(cells) == 4 else ""
    return Entry(parse_new_amount(cells[1]), cells[2], day, category or DEFAULT_CATEGORY)


def parse_csv(text: str) -> list[Entry]:
    """Parse the rows after an optional header; raise ValueError naming the first bad row's line."""
    reader = csv.reader(io.StringIO(text, newline=""), strict=True, skipinitialspace=True)
    entries = []
    line, first = 1, True
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                if not (first and is_header(cells)):
                    entries.append(parse_row(cells))
                first = False
            line = reader.line_num + 1
    except (ValueError, csv.Error) as error:
        raise ValueError(f"line {line}: {error}") from error
    return entries
