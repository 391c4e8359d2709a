import datetime
from decimal import Decimal

import pytest

from ledger.cli import main
from ledger.entries import Entry
from ledger.storage import load_budgets, load_entries, save_budgets, save_entries


@pytest.mark.parametrize('command', ['add 1.005 x', 'add 1.500 x', 'add 1e-3 x', 'budget food 1.005', 'import in.csv'])
def test_more_than_two_decimal_places_are_refused(tmp_path, monkeypatch, capsys, command):
    monkeypatch.chdir(tmp_path)
    (tmp_path / 'in.csv').write_text('2026-03-01,1.50,Tea\n2026-03-01,1.005,Gas\n')
    assert main(['--file', 'a.json', *command.split()]) == 2
    assert 'at most two decimal places' in capsys.readouterr().err
    assert not (tmp_path / 'a.json').exists()


def test_stored_amounts_with_more_places_survive_changes(tmp_path):
    path = tmp_path / 'a.json'
    save_entries(path, [Entry(Decimal('1.005'), 'Gas', datetime.date(2026, 3, 1))])
    save_budgets(path, {'food': Decimal('2.005')})
    assert main(['--file', str(path), 'add', '1.5', 'x']) == 0
    assert main(['--file', str(path), 'budget', 'bus', '1.50']) == 0
    assert [e.amount for e in load_entries(path)] == [Decimal('1.005'), Decimal('1.5')]
    assert load_budgets(path) == {'food': Decimal('2.005'), 'bus': Decimal('1.50')}
