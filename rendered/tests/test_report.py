import datetime
from decimal import Decimal

import pytest

from ledger.cli import main
from ledger.entries import Entry
from ledger.storage import save_entries


def test_report_sums_the_month_by_category_largest_first(tmp_path, capsys):
    path = tmp_path / 'ledger.json'
    rows = [
        ('3', '2026-03-01', 'pens'),
        ('3', '2026-03-02', 'bus'),
        ('10', '2026-03-03', 'food'),
        ('2.50', '2026-03-31', 'food'),
        ('99', '2026-04-01', 'food'),
        ('99', '2025-03-01', 'rent'),
    ]
    save_entries(path, [Entry(Decimal(a), 'x', datetime.date.fromisoformat(d), c) for a, d, c in rows])
    assert main(['--file', str(path), 'report', '2026-03']) == 0
    assert capsys.readouterr().out.splitlines() == ['food   12.50', 'bus     3.00', 'pens    3.00', 'Total  18.50']


def test_report_of_an_empty_month_is_a_zero_total(tmp_path, capsys):
    path = tmp_path / 'ledger.json'
    assert main(['--file', str(path), 'report', '2026-03']) == 0
    assert capsys.readouterr().out == 'Total  0.00\n'
    assert not path.exists()


@pytest.mark.parametrize('month', ['2026-13', 'March', '2026-3', '2026-03-01'])
def test_a_bad_month_gives_a_short_error(tmp_path, capsys, month):
    assert main(['--file', str(tmp_path / 'ledger.json'), 'report', month]) == 2
    assert capsys.readouterr().err.startswith('error: invalid month: ')
