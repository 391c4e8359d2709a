import pytest

from ledger.cli import main


def test_report_shows_what_is_left_or_over_for_each_budget(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for category, amount in [('food', '12.50'), ('bus', '3'), ('pens', '1')]:
        main(['add', amount, 'x', '--date', '2026-03-01', '--category', category])
    for category, amount in [('food', '300'), ('bus', '2'), ('fun', '50')]:
        assert main(['budget', category, amount]) == 0
    assert main(['report', '2026-03']) == 0
    assert capsys.readouterr().out.splitlines() == [
        'food   12.50  287.50 left',
        'bus     3.00  1.00 over',
        'pens    1.00',
        'fun     0.00  50.00 left',
        'Total  16.50',
    ]


def test_the_latest_budget_survives_adding_an_expense(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    main(['budget', 'food', '300'])
    main(['budget', 'food', '5'])
    main(['add', '5', 'x', '--date', '2026-03-01', '--category', 'food'])
    main(['report', '2026-03'])
    assert capsys.readouterr().out.splitlines() == ['food   5.00  0.00 left', 'Total  5.00']


@pytest.mark.parametrize('amount', ['abc', '-5'])
def test_a_bad_budget_gives_a_short_error_and_saves_nothing(tmp_path, capsys, amount):
    path = tmp_path / 'ledger.json'
    assert main(['--file', str(path), 'budget', 'food', amount]) == 2
    assert capsys.readouterr().err.startswith('error: invalid amount: ')
    assert not path.exists()


def test_clear_removes_only_that_budget_and_fails_if_there_is_none(tmp_path, capsys):
    path = tmp_path / 'ledger.json'
    file = ['--file', str(path)]
    main([*file, 'add', '5', 'Lunch', '--category', 'food'])
    main([*file, 'budget', 'travel', '50'])
    before = path.read_text()
    main([*file, 'budget', 'food', '0'])
    assert main([*file, 'budget', 'Food', '--clear']) == 0
    assert path.read_text() == before
    assert main([*file, 'budget', 'food', '--clear']) == 2
    assert capsys.readouterr().err.startswith('error: no budget')
    assert path.read_text() == before


@pytest.mark.parametrize('options', [[], ['300', '--clear']])
def test_budget_needs_either_an_amount_or_clear(tmp_path, options):
    with pytest.raises(SystemExit) as stop:
        main(['--file', str(tmp_path / 'ledger.json'), 'budget', 'food', *options])
    assert stop.value.code == 2
