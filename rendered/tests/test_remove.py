import datetime
from decimal import Decimal

import pytest

from ledger.cli import main
from ledger.entries import Entry
from ledger.storage import load_budgets, load_entries, save_entries


def test_remove_deletes_only_the_entry_with_that_number(tmp_path):
    path = tmp_path / 'ledger.json'
    late = Entry(Decimal('1'), 'Tea', datetime.date(2026, 3, 2))
    early = Entry(Decimal('2'), 'Bus', datetime.date(2026, 3, 1))
    save_entries(path, [late, early, late])
    main(['--file', str(path), 'budget', 'food', '300'])
    assert main(['--file', str(path), 'remove', '3']) == 0
    assert load_entries(path) == [late, early]
    assert main(['--file', str(path), 'remove', '1']) == 0
    assert load_entries(path) == [late]
    assert load_budgets(path) == {'food': Decimal('300')}


@pytest.mark.parametrize('number', ['0', '-1', '2', 'abc'])
def test_a_bad_number_gives_a_short_error_and_removes_nothing(tmp_path, capsys, number):
    path = tmp_path / 'ledger.json'
    main(['--file', str(path), 'add', '1', 'Tea'])
    before = path.read_bytes()
    assert main(['--file', str(path), 'remove', number]) == 2
    assert capsys.readouterr().err.startswith('error: invalid entry number: ')
    assert path.read_bytes() == before
