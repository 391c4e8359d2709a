import ast

from stuart.records.syntax import parse


def test_a_newer_f_string_with_a_backslash_in_a_field_can_be_unparsed():
    assert "join(lines)" in ast.unparse(parse('open(f"{"\\n".join(lines)}")\n'))


def test_exception_types_need_no_parentheses():
    text = "try:\n    pass\nexcept KeyError , os.error,ValueError:\n    pass\n"
    names = {node.id for node in ast.walk(parse(text)) if isinstance(node, ast.Name)}
    assert names == {"KeyError", "os", "ValueError"}
