import argparse
import datetime
import sys
from pathlib import Path

from ledger.entries import (
    DEFAULT_CATEGORY,
    Entry,
    parse_date,
    parse_month,
    parse_new_amount,
    remove_entry,
)
from ledger.exporting import format_csv
from ledger.importing import parse_csv
from ledger.report import format_entries, format_report
from ledger.storage import load_budgets, load_entries, save_budgets, save_entries


def build_parser() -> argparse.ArgumentParser:
    """Describe the command line."""
    parser = argparse.ArgumentParser(prog="ledger", description="An expense ledger.")
    parser.add_argument("--file", type=Path, default=Path("ledger.json"), help="default: ledger.json")
    commands = parser.add_subparsers(dest="command", required=True)
    add = commands.add_parser("add", help="record an expense")
    add.add_argument("amount")
    add.add_argument("description")
    add.add_argument("--date", help="YYYY-MM-DD (default: today)")
    add.add_argument("--category", default=DEFAULT_CATEGORY, help="default: %(default)s")
    add.set_defaults(run=run_add)
    listing = commands.add_parser("list", help="print the entries and their total")
    listing.add_argument("--category", help="show only this category")
    listing.add_argument("--month", help="show only this month (YYYY-MM)")
    listing.add_argument("--search", metavar="TEXT", help="show only descriptions containing this")
    listing.set_defaults(run=run_list)
    importing = commands.add_parser("import", help="bring in expenses from a CSV file")
    importing.add_argument(
        "source", metavar="FILE", type=Path, help="columns: date, amount, description[, category]"
    )
    importing.set_defaults(run=run_import)
    export = commands.add_parser("export", help="write the entries to a CSV file")
    export.add_argument("target", metavar="FILE", type=Path, help="must not exist yet")
    export.set_defaults(run=run_export)
    report = commands.add_parser("report", help="print a month's spending by category")
    report.add_argument("month", nargs="?", help="YYYY-MM (default: this month)")
    report.set_defaults(run=run_report)
    budget = commands.add_parser("budget", help="set or clear a category's monthly budget")
    budget.add_argument("category")
    change = budget.add_mutually_exclusive_group(required=True)
    change.add_argument("amount", nargs="?")
    change.add_argument("--clear", action="store_true", help="remove the category's budget")
    budget.set_defaults(run=run_budget)
    remove = commands.add_parser("remove", help="delete an entry")
    remove.add_argument("number", metavar="N", help="its number in list; later entries move up")
    remove.set_defaults(run=run_remove)
    return parser


def run_add(args: argparse.Namespace) -> None:
    """Append one entry to the ledger file."""
    amount = parse_new_amount(args.amount)
    day = datetime.date.today() if args.date is None else parse_date(args.date)
    entry = Entry(amount, args.description, day, args.category)
    save_entries(args.file, [*load_entries(args.file), entry])


def main(argv: list[str] | None = None) -> int:
    """Run a command and return 0, or print one line on stderr and return 2 for bad input."""
    args = build_parser().parse_args(argv)
    try:
        args.run(args)
    except ValueError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


def run_list(args: argparse.Namespace) -> None:
    """Print the numbered entries by date, filtered by any category, month and search, then their total."""
    month = None if args.month is None else parse_month(args.month)
    print("\n".join(format_entries(load_entries(args.file), args.category, month, args.search)))


def run_remove(args: argparse.Namespace) -> None:
    """Delete the entry that list shows with args.number."""
    save_entries(args.file, remove_entry(load_entries(args.file), args.number))


def run_import(args: argparse.Namespace) -> None:
    """Append every row of a CSV file to the ledger file, or none if any is bad."""
    try:
        text = args.source.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ValueError(f"cannot read {args.source}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise ValueError(f"cannot read {args.source}: not UTF-8 text") from error
    save_entries(args.file, [*load_entries(args.file), *parse_csv(text)])


def run_report(args: argparse.Namespace) -> None:
    """Print one month's spending in each category against any budget, then the total."""
    month = datetime.date.today() if args.month is None else parse_month(args.month)
    lines = format_report(load_entries(args.file), month, load_budgets(args.file))
    if args.month is None:
        print(f"{month:%Y-%m}")
    print("\n".join(lines))


def run_budget(args: argparse.Namespace) -> None:
    """Set, replace or clear a category's monthly budget, which cannot be negative."""
    if args.clear:
        budgets = load_budgets(args.file)
        if budgets.pop(args.category.casefold(), None) is None:
            raise ValueError(f"no budget for {args.category!r}")
        save_budgets(args.file, budgets)
        return
    amount = parse_new_amount(args.amount)
    if amount < 0:
        raise ValueError(f"invalid amount: {args.amount!r} (a budget cannot be negative)")
    save_budgets(args.file, {**load_budgets(args.file), args.category.casefold(): amount})


def run_export(args: argparse.Namespace) -> None:
    """Write the entries by date to a new CSV file, never over an existing one."""
    text = format_csv(load_entries(args.file))
    try:
        with args.target.open("x", encoding="utf-8", newline="") as out:
            out.write(text)
    except OSError as error:
        raise ValueError(f"cannot write {args.target}: {error.strerror}") from error
