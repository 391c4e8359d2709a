import ast

from stuart.records.syntax import parse


def test_a_newer_f_string_with_a_backslash_in_a_field_can_be_unparsed():
    assert "join(lines)" in ast.unparse(parse('open(f"{"\\n".join(lines)}")\n'))
