import pytest

from ledger.cli import main


def test_an_unwritable_ledger_is_named_in_a_short_error(tmp_path, capsys):
    path = tmp_path / 'nowhere' / 'a.json'
    assert main(['--file', str(path), 'add', '1', 'x']) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert line.startswith(f'error: cannot write {path}: ')


def test_an_unreadable_ledger_is_named_in_a_short_error(tmp_path, capsys):
    assert main(['--file', str(tmp_path), 'list']) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert line.startswith(f'error: cannot read {tmp_path}: ')


@pytest.mark.parametrize('command', ['list', 'add 1 x', 'budget food 300'])
@pytest.mark.parametrize('content', [
    b'',
    b'\xff',
    b'3',
    b'{}',
    b'[1]',
    b'[{"amount": "1"}]',
    b'[{"amount": 1.5, "description": "x", "date": "2026-03-01"}]',
    b'[{"amount": "1", "description": "x", "date": "soon"}]',
    b'{"entries": [], "budgets": {"food": "abc"}}',
])
def test_a_damaged_ledger_is_named_and_left_alone(tmp_path, capsys, command, content):
    path = tmp_path / 'a.json'
    path.write_bytes(content)
    assert main(['--file', str(path), *command.split()]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert line.startswith(f'error: {path} is damaged: ')
    assert path.read_bytes() == content
