import pytest

from ledger.cli import main
from ledger.storage import load_entries


@pytest.mark.parametrize('header', ['', '\ufeffDate,Amount,Description,Category\n'])
def test_import_appends_every_row(tmp_path, header):
    path, source = tmp_path / 'ledger.json', tmp_path / 'in.csv'
    main(['--file', str(path), 'add', '1', 'Old'])
    source.write_text(header + '2026-03-01, 12.50,"Lunch, late",food\n\n2026-03-02,3,Bus\n2026-03-03,4,Pen,\n', encoding='utf-8')
    assert main(['--file', str(path), 'import', str(source)]) == 0
    assert [(str(e.amount), e.description, e.category) for e in load_entries(path)] == [
        ('1', 'Old', 'other'),
        ('12.50', 'Lunch, late', 'food'),
        ('3', 'Bus', 'other'),
        ('4', 'Pen', 'other'),
    ]


@pytest.mark.parametrize('row', ['2026-03-02,abc,Bus', '2026-02-30,3,Bus', '2026-03-02,3', '2026-03-02,3,Bus,a,b', '2026-03-02,3,"Bus\nmore'])
def test_a_bad_row_is_named_by_line_and_nothing_is_imported(tmp_path, capsys, row):
    path, source = tmp_path / 'ledger.json', tmp_path / 'in.csv'
    source.write_text(f'date,amount,description\n2026-03-01,1,"Two\nlines"\n\n{row}\n')
    assert main(['--file', str(path), 'import', str(source)]) == 2
    assert capsys.readouterr().err.startswith('error: line 5: ')
    assert not path.exists()


def test_importing_a_missing_file_gives_a_short_error(tmp_path, capsys):
    assert main(['--file', str(tmp_path / 'ledger.json'), 'import', str(tmp_path / 'no.csv')]) == 2
    assert capsys.readouterr().err.startswith('error: cannot read ')
