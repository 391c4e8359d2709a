import json

import pytest

from ledger.cli import main
from ledger.storage import load_entries


def test_import_reads_an_export_back_unchanged_by_date(tmp_path):
    path, copy, out = tmp_path / 'ledger.json', tmp_path / 'copy.json', tmp_path / 'out.csv'
    main(['--file', str(path), 'add', '12.50', 'Café, "late"\nlunch', '--date', '2026-03-02', '--category', 'Food'])
    main(['--file', str(path), 'add', '3', 'Bus', '--date', '2026-03-01'])
    assert main(['--file', str(path), 'export', str(out)]) == 0
    assert out.read_text(encoding='utf-8').startswith('date,amount,description,category\n')
    assert main(['--file', str(copy), 'import', str(out)]) == 0
    assert load_entries(copy) == load_entries(path)[::-1]


def test_export_leaves_an_existing_file_alone(tmp_path, capsys):
    out = tmp_path / 'out.csv'
    out.write_text('keep')
    assert main(['--file', str(tmp_path / 'ledger.json'), 'export', str(out)]) == 2
    assert capsys.readouterr().err.startswith('error: cannot write ')
    assert out.read_text() == 'keep'


@pytest.mark.parametrize('change', [{'description': ' Bus'}, {'description': 'a\rb'}, {'category': ''}, {'amount': '1.005'}])
def test_export_refuses_an_entry_that_would_not_read_back(tmp_path, capsys, change):
    path, out = tmp_path / 'ledger.json', tmp_path / 'out.csv'
    row = {'amount': '3', 'description': 'Bus', 'date': '2026-03-01'}
    path.write_text(json.dumps([{**row, 'date': '2026-03-02', **change}, row]))
    assert main(['--file', str(path), 'export', str(out)]) == 2
    assert capsys.readouterr().err.startswith('error: cannot export entry 2')
    assert not out.exists()
