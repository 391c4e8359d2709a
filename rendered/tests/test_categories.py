import json
from decimal import Decimal

from ledger.cli import main
from ledger.storage import load_budgets


def test_report_adds_up_a_category_whatever_its_case(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    main(['add', '12.50', 'Lunch', '--date', '2026-03-01', '--category', 'Food'])
    main(['add', '2.50', 'Tea', '--date', '2026-03-02', '--category', 'food'])
    main(['budget', 'FOOD', '300'])
    assert main(['report', '2026-03']) == 0
    assert capsys.readouterr().out.splitlines() == ['food   15.00  285.00 left', 'Total  15.00']


def test_the_filter_ignores_case_and_keeps_the_spelling(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for category in ['Food', 'bus', 'food']:
        main(['add', '1', 'x', '--date', '2026-03-01', '--category', category])
    assert main(['list', '--category', 'FOOD']) == 0
    assert [line.split() for line in capsys.readouterr().out.splitlines()] == [
        ['1', '2026-03-01', 'Food', 'x', '1.00'],
        ['3', '2026-03-01', 'food', 'x', '1.00'],
        ['Total', '2.00'],
    ]


def test_stored_budgets_differing_in_case_add_up_until_replaced(tmp_path):
    path = tmp_path / 'ledger.json'
    path.write_text(json.dumps({'entries': [], 'budgets': {'Food': '100', 'food': '200'}}))
    assert load_budgets(path) == {'food': Decimal('300')}
    assert main(['--file', str(path), 'budget', 'Food', '50']) == 0
    assert load_budgets(path) == {'food': Decimal('50')}
