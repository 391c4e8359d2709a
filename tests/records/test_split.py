import ast
import random
import sys

import pytest

from stuart.errors import Refused
from stuart.records.lines import with_line_ends
from stuart.records.model import Blob, Kind, Mode, Module
from stuart.records.split import MAX_MODULE_BYTES, read_file, read_with_cause, with_text

TWO = "def f():\n    return 1\n\n\nclass C:\n    def m(self):\n        return 2\n"
ELIFS = "".join(f"    elif x == {case}:\n        return {case}\n" for case in range(1000))
SPLIT = {
    "crlf": (TWO.replace("\n", "\r\n").encode(), "f C C.m"),
    "lone cr": (TWO.replace("\n", "\r").encode(), "f C C.m"),
    "mixed line ends": (b"a = 1\r\nb = 2\rc = 3\n\r\r\nd = 4\r", "a b c d"),
    "bom": (b"\xef\xbb\xbf" + TWO.encode(), "f C C.m"),
    "bom alone": (b"\xef\xbb\xbf", ""),
    "bom and cookie": (b"\xef\xbb\xbf# coding: utf-8\na = 1\n", "a"),
    "latin-1": (b"# coding: latin-1\na = 'caf\xe9\x85'\nb = 2\n", "a b"),
    "latin-1 before its cookie": (b"# Caf\xe9\n# coding: latin-1\na = 1\n", "a"),
    "latin-1 with lone cr": (b"#!python\r# coding: latin-1\ra = '\xe9'\r", "a"),
    "cp932": ("# coding: cp932\n表 = '表ソ'\nb = 2\n".encode("cp932"), "表 b"),
    "tabs": (TWO.replace("    ", "\t").encode(), "f C C.m"),
    "form feed": (b"a = 1\n\x0c\ndef f():\n    pass\n\x0cb = 2\n", "a f b"),
    "line separator": ("a = 'x\u2028y\x1c'\nb = 2\n".encode(), "a b"),
    "no final newline": (TWO.rstrip().encode(), "f C C.m"),
    "no final newline after blanks": (b"a = 1\r\n\r\n   ", "a"),
    "empty": (b"", ""),
    "blank": (b"\n\n \n", ""),
    "comments only": (b"# one\n\n# two", ""),
    "semicolons": (b"a = 1; b = 2\nc = 3\n", "a c"),
    "docstring and semicolon": (b'"""Doc."""; a = 1\n', "@statement#1"),
    "one-line class": (b"class E(Exception): pass\na = 1\n", "E a"),
    "parenthesised decorator": (b"class C:\n @(\n  staticmethod\n )\n def m(): pass\n", "C C.m"),
    "backslash": (b"a = 1 + \\\n    2\nb = 2 \\\n\nc = 3 \\\n; d = 4\n", "a b c"),
    "backslash in a comment": (b"a = 1  # \\\nb = 2\n", "a b"),
    "spaced except": (b"try:\n    pass\nexcept E :\n    pass\na = 1\n", "@statement#1 a"),
    "1000 elifs": (f"def f(x):\n    if x:\n        pass\n{ELIFS}a = 1\n".encode(), "f a"),
    "type statement": (b"type X = int\ntype Y[T] = list[T]\na = 1\n", "X Y a"),
    "type parameters": (
        b"def f[\n  T,\n](x: T): ...\nclass C[T]:\n  def m[U](s): ...\n",
        "f C C.m",
    ),
    "nested quotes": (b'def f(d):\n    return f"{d["k"]}" "x"\n\n\nb = f"{\n1}"\nc = 1\n', "f b c"),
    "repeated names": (b"def f(): ...\ndef f(): ...\nimport a\n", "f f#2 @import#1"),
}
WHOLE = {
    "syntax error": (b"a = 1\ndef f(:\n", "line 2"),
    "python 2": (b"print 'x'\n", "line 1"),
    "20000 terms": (b"a = " + b" + ".join([b"1"] * 20_000) + b"\n", "too deeply"),
    "deep and newer": (b"type X = int\na = " + b"+".join([b"1"] * 20_000) + b"\n", ""),
    "many elifs and newer": (b"type X = int\nif a: 1\n" + b"elif a: 1\n" * 20_000, ""),
    "deep brackets": (b"a = f'' + " + b"(" * 5000 + b")" * 5000, "nested"),
    "undeclared latin-1": (b"a = '\xe9'\n", "utf-8"),
    "unknown cookie": (b"# coding: nonesuch\n", "nonesuch"),
    "cookie that is no text encoding": (b"# coding: rot13\n", "rot13"),
    "utf-16": ("a = 1\n".encode("utf-16"), "utf-8" if sys.version_info < (3, 14) else "null bytes"),
    "null byte": (b"a = 1\0\n", "null"),
    "too large": (b"#" * (MAX_MODULE_BYTES + 1), "limit"),
}


def module_of(text):
    module = read_file("m.py", text.encode() if isinstance(text, str) else text)
    assert isinstance(module, Module)
    return module


def sources(text):
    return {record.name: record.source for record in module_of(text).records}


@pytest.mark.parametrize("case", SPLIT)
def test_python_is_split_and_gives_the_same_bytes_back(case):
    data, names = SPLIT[case]
    module = module_of(data)
    assert [record.name for record in module.records[1:]] == names.split()
    assert module.data == data


@pytest.mark.parametrize("case", WHOLE)
def test_what_python_cannot_parse_is_kept_whole_with_the_cause(case):
    if case in ("20000 terms", "deep and newer") and sys.version_info >= (3, 14):
        pytest.skip("this Python parses a sum of any length")
    data, expected = WHOLE[case]
    file, cause = read_with_cause("m.py", data)
    assert file == Blob("m.py", data)
    assert cause and expected in cause


def test_links_and_other_files_are_kept_whole_without_a_warning():
    assert read_with_cause("a.txt", b"a = 1\n") == (Blob("a.txt", b"a = 1\n"), None)
    assert read_with_cause("a.py", b"b", Mode.LINK) == (Blob("a.py", b"b", Mode.LINK), None)


def test_comments_go_with_what_they_describe():
    assert sources(
        "#!/bin/python\n# Licence.\n\n# About f.\ndef f():\n    pass\n    # Ends f.\n\n"
        "# About g.\n@deco\ndef g(): ...\n# The end.\n"
    ) == {
        "": "#!/bin/python\n# Licence.\n",
        "f": "# About f.\ndef f():\n    pass\n    # Ends f.\n",
        "g": "# About g.\n@deco\ndef g(): ...\n",
        "@statement#1": "# The end.\n",
    }


def test_a_class_record_ends_before_its_first_method():
    assert sources("class C:\n    a = 1\n\n    # Why.\n    def m(s): ...\n    b = 2\n") == {
        "": "",
        "C": "class C:\n    a = 1\n",
        "C.m": "    # Why.\n    def m(s): ...\n",
        "C.b": "    b = 2\n",
    }


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        ("async def f(): ...", Kind.FUNCTION),
        ("@dataclasses.dataclass(frozen=True)\nclass C: ...", Kind.SCHEMA),
        ("class C(enum.Enum): ...", Kind.SCHEMA),
        ("P = namedtuple('P', 'x')", Kind.SCHEMA),
        ("class C(Base): ...", Kind.CLASS),
        ("class C(Protocol[T]): ...", Kind.TYPE),
        ("T = TypeVar('T')", Kind.TYPE),
        ("X = Cart | None", Kind.TYPE),
        ("type X = int", Kind.TYPE),
        ("FLAGS = READ | WRITE", Kind.CONSTANT),
        ("EMPTY = dict()", Kind.CONSTANT),
        ("from a import b", Kind.IMPORT),
        ("a, b = 1, 2", Kind.STATEMENT),
    ],
)
def test_each_statement_gets_its_kind(source, kind):
    assert module_of(source).records[1].kind is kind


def test_new_text_keeps_the_encoding_the_bom_and_the_missing_final_newline():
    assert with_text(module_of(b"\xef\xbb\xbfa = 1"), "b = 2\n").data == b"\xef\xbb\xbfb = 2"
    latin = module_of(b"# coding: latin-1\n")
    assert with_text(latin, latin.text + "a = 'é'\n").data.endswith(b"'\xe9'\n")


def test_text_that_the_encoding_cannot_carry_is_refused():
    latin = module_of(b"# coding: latin-1\na = '\xe9'\n")
    with pytest.raises(Refused, match="cannot hold"):
        with_text(latin, latin.text + "b = '🙂'\n")
    with pytest.raises(Refused, match="coding line"):
        with_text(latin, "a = 'é'\n")


STATEMENTS = [
    *("a = 1", "a = 1; b = 2;", "x: int", "import os", "from a import (\n  b,\n\n# c\n)", "pass"),
    *("s = '''\n\n# no\ndef f():\n'''", "é = 'é\u2028' \\\n  'b'", "c = 'é' \\\n", "'doc'"),
    *("class E: pass", "def g(): return 1", "f(\n1)  # \\", "if a:\n{0} b\n{0}# c\n{0}else: d"),
]
FILLERS = ["", "", "  ", "\f", "# comment", "      # deep", "\t# tab \\"]


def random_body(rng, indent, unit, depth=0):
    lines = []
    for _ in range(rng.randint(1, 5)):
        lines += rng.choices(FILLERS, k=rng.randint(0, 2))
        if depth < 3 and rng.random() < 0.4:
            decorator = rng.choice(["", "@d\n{0}", "@(\nd\n)\n# c\n{0}", "@ \\\n d\n{0}"])
            header = rng.choice(
                ["def f():", "class C:", "class D(\n# c\nB):  # d", "async def h():"]
            )
            lines.append(indent + (decorator + header).format(indent))
            lines += random_body(rng, indent + unit, unit, depth + 1)
        else:
            lines.append(indent + rng.choice(STATEMENTS).format(indent))
    return lines + rng.choices(FILLERS, k=rng.randint(0, 2))


@pytest.mark.parametrize("seed", range(4))
def test_split_then_join_is_the_identity_and_every_record_is_whole_statements(seed):
    rng = random.Random(seed)
    for _ in range(100):
        text = "\n".join(random_body(rng, "", rng.choice(["    ", " ", "\t"]))) + "\n"
        ends = rng.choice([["\n"], ["\r\n"], ["\r"], ["\n", "\r\n"]])
        spelled = "".join(rng.choice(ends) if letter == "\n" else letter for letter in text)
        if not text.endswith("\\\n\n") and rng.random() < 0.3:
            spelled = spelled.removesuffix("\n").removesuffix("\r")
        data = spelled.encode(rng.choice(["utf-8", "utf-8-sig"]))
        module = module_of(data)
        assert module.data == data
        assert len(module.positions) == len(module.records)
        tops = [at for at, record in enumerate(module.records) if not record.depth]
        parts = [ast.parse(with_line_ends(module.source_of(at))).body for at in tops]
        joined = ast.Module([node for part in parts for node in part], [])
        assert ast.dump(joined) == ast.dump(ast.parse(text))


@pytest.mark.filterwarnings("error")
def test_damaged_source_never_raises_and_never_loses_a_byte():
    rng = random.Random(0)
    samples = [data for data, _ in SPLIT.values() if 0 < len(data) < 200]
    for _ in range(1500):
        data = bytearray(rng.choice(samples))
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(data) + 1)
            data[at : at + rng.randint(0, 2)] = rng.choices(b"\r\n\f\\ #;:'\"([@\xe9", k=1)
        assert read_file("m.py", bytes(data)).data == data
