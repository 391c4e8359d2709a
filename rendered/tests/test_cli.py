import datetime
import json
import runpy

import pytest

from ledger.cli import main


def test_add_saves_an_entry_dated_today_in_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = datetime.date.today().isoformat()
    assert main(['add', '12.50', 'Lunch']) == 0
    [entry] = json.loads((tmp_path / 'ledger.json').read_text())
    assert (entry['amount'], entry['description']) == ('12.50', 'Lunch')
    assert before <= entry['date'] <= datetime.date.today().isoformat()


def test_add_appends_dated_entries_to_the_given_file(tmp_path):
    path = tmp_path / 'other.json'
    assert main(['--file', str(path), 'add', '12.50', 'Lunch', '--date', '2026-03-01']) == 0
    assert main(['--file', str(path), 'add', '0.10', 'Gum', '--date', '2026-02-01']) == 0
    assert json.loads(path.read_text()) == [
        {'amount': '12.50', 'description': 'Lunch', 'date': '2026-03-01', 'category': 'other'},
        {'amount': '0.10', 'description': 'Gum', 'date': '2026-02-01', 'category': 'other'},
    ]


@pytest.mark.parametrize('amount, day, bad', [('abc', '2026-03-01', 'amount'), ('NaN', '2026-03-01', 'amount'), ('Infinity', '2026-03-01', 'amount'), ('1', '2026-02-30', 'date'), ('1', 'yesterday', 'date'), ('1', '20260301', 'date')])
def test_bad_input_gives_a_short_error_and_saves_nothing(tmp_path, capsys, amount, day, bad):
    path = tmp_path / 'ledger.json'
    assert main(['--file', str(path), 'add', amount, 'Lunch', '--date', day]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert line.startswith(f'error: invalid {bad}')
    assert not path.exists()


def test_running_the_package_exits_with_the_status_of_main(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr('sys.argv', ['ledger', 'add', 'abc', 'Lunch'])
    with pytest.raises(SystemExit) as raised:
        runpy.run_module('ledger', run_name='__main__')
    assert raised.value.code == 2


def test_list_prints_aligned_entries_by_date_then_the_total(tmp_path, capsys):
    path = tmp_path / 'ledger.json'
    main(['--file', str(path), 'add', '12.50', 'Lunch', '--date', '2026-03-01'])
    main(['--file', str(path), 'add', '0.10', 'Gum', '--date', '2026-02-01'])
    before = path.read_bytes()
    assert main(['--file', str(path), 'list']) == 0
    assert capsys.readouterr().out.splitlines() == [
        '1  2026-02-01  other  Gum     0.10',
        '2  2026-03-01  other  Lunch  12.50',
        '   Total                     12.60',
    ]
    assert path.read_bytes() == before


def test_list_of_a_missing_file_prints_a_zero_total(tmp_path, capsys):
    path = tmp_path / 'ledger.json'
    assert main(['--file', str(path), 'list']) == 0
    assert capsys.readouterr().out == 'Total  0.00\n'
    assert not path.exists()


def test_list_keeps_ties_in_order_and_never_rounds(tmp_path, capsys):
    path = str(tmp_path / 'ledger.json')
    (tmp_path / 'ledger.json').write_text(json.dumps([
        {'amount': '3', 'description': 'Tea', 'date': '2026-03-01'},
        {'amount': '1.005', 'description': 'Gas', 'date': '2026-03-01'},
    ]))
    main(['--file', path, 'list'])
    assert [line.split()[-1] for line in capsys.readouterr().out.splitlines()] == ['3.00', '1.005', '4.005']


def test_list_by_category_shows_and_totals_only_its_entries(tmp_path, capsys):
    path = str(tmp_path / 'ledger.json')
    main(['--file', path, 'add', '12.50', 'Lunch', '--date', '2026-03-01', '--category', 'food'])
    main(['--file', path, 'add', '3', 'Bus', '--date', '2026-02-01'])
    assert main(['--file', path, 'list', '--category', 'food']) == 0
    assert [line.split() for line in capsys.readouterr().out.splitlines()] == [
        ['2', '2026-03-01', 'food', 'Lunch', '12.50'],
        ['Total', '12.50'],
    ]
    assert main(['--file', path, 'list', '--category', 'rent']) == 0
    assert capsys.readouterr().out == 'Total  0.00\n'


@pytest.mark.parametrize('options, numbers, total', [
    (['--month', '2026-03'], ['2', '3'], '6.00'),
    (['--month', '2026-03', '--category', 'food'], ['3'], '4.00'),
    (['--month', '2026-05'], [], '0.00'),
])
def test_list_by_month_shows_only_its_entries_with_their_numbers(tmp_path, capsys, options, numbers, total):
    file = ['--file', str(tmp_path / 'ledger.json')]
    for amount, day, category in [('8', '2026-04-01', 'food'), ('4', '2026-03-31', 'food'), ('2', '2026-03-01', 'travel'), ('1', '2025-03-15', 'food')]:
        main([*file, 'add', amount, 'Thing', '--date', day, '--category', category])
    capsys.readouterr()
    assert main([*file, 'list', *options]) == 0
    *rows, last = capsys.readouterr().out.splitlines()
    assert [row.split()[0] for row in rows] == numbers
    assert last.split() == ['Total', total]


@pytest.mark.parametrize('options, numbers, total', [
    (['--search', 'uNc'], ['2', '3', '4'], '14.00'),
    (['--search', 'lunch', '--category', 'food', '--month', '2026-03'], ['2'], '2.00'),
    (['--search', 'food'], [], '0.00'),
])
def test_list_by_search_shows_only_matching_descriptions_in_any_case(tmp_path, capsys, options, numbers, total):
    file = ['--file', str(tmp_path / 'ledger.json')]
    for amount, description, day, category in [('1', 'Tea', '2026-03-01', 'food'), ('2', 'Late LUNCH', '2026-03-02', 'food'), ('4', 'Lunch bus', '2026-03-03', 'travel'), ('8', 'lunch', '2026-04-01', 'food')]:
        main([*file, 'add', amount, description, '--date', day, '--category', category])
    capsys.readouterr()
    assert main([*file, 'list', *options]) == 0
    *rows, last = capsys.readouterr().out.splitlines()
    assert [row.split()[0] for row in rows] == numbers
    assert last.split() == ['Total', total]


@pytest.mark.parametrize('month', ['2026-13', ''])
def test_list_refuses_a_bad_month(tmp_path, capsys, month):
    assert main(['--file', str(tmp_path / 'ledger.json'), 'list', '--month', month]) == 2
    assert capsys.readouterr().err.startswith('error: invalid month')


def test_entries_saved_without_a_category_count_as_other(tmp_path, capsys):
    path = tmp_path / 'ledger.json'
    path.write_text(json.dumps([{'amount': '12.50', 'description': 'Lunch', 'date': '2026-03-01'}]))
    assert main(['--file', str(path), 'list', '--category', 'other']) == 0
    assert capsys.readouterr().out.splitlines()[0] == '1  2026-03-01  other  Lunch  12.50'


def test_report_without_a_month_covers_the_current_one(tmp_path, capsys):
    file = ['--file', str(tmp_path / 'ledger.json')]
    first = datetime.date.today().replace(day=1)
    for amount, day in [('5', first), ('7', first - datetime.timedelta(days=1))]:
        main([*file, 'add', amount, 'Lunch', '--date', day.isoformat()])
    capsys.readouterr()
    assert main([*file, 'report']) == 0
    assert capsys.readouterr().out.splitlines()[-1].split() == ['Total', '5.00']


def test_report_names_the_month_first_only_when_it_was_left_out(tmp_path, capsys):
    report = ['--file', str(tmp_path / 'ledger.json'), 'report']
    month = f'{datetime.date.today():%Y-%m}'
    assert main([*report, month]) == 0
    given = capsys.readouterr().out
    assert month not in given
    assert main(report) == 0
    assert capsys.readouterr().out == f'{month}\n{given}'
