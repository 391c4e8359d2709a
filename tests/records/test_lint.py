from stuart.records.lint import undefined_names, unused_imports
from stuart.records.split import read_file


def test_undefined_names_and_unused_imports_are_found_with_their_lines():
    module = read_file("m.py", b"import os\nimport sys\n\ndef f():\n    return sys.argv, Path\n")
    assert undefined_names(module) == [("Path", 5)]
    assert unused_imports(module) == [("os", 1)]


def test_newer_syntax_defines_its_type_parameters_and_uses_its_fields():
    source = b'import os\ntype X[T] = list[T]\ndef f[U](x: U) -> X:\n    return f"{os["a"]}{y}"\n'
    module = read_file("m.py", source)
    assert undefined_names(module) == [("y", 4)]
    assert unused_imports(module) == []


def test_an_import_that_only_a_type_parameters_bound_reads_is_used():
    module = read_file("m.py", b"from a import Base, Other\nclass Box[T: Base]: ...\n")
    assert unused_imports(module) == [("a.Other", 1)]


def test_newer_syntax_is_read_on_a_line_whose_blanks_libcst_drops():
    module = read_file("m.py", b'type X = int\ntry: pass\nexcept OSError : f"{y}"\n')
    assert undefined_names(module) == [("y", 3)]
