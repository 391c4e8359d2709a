import ast
import random
import symtable
import sys
import textwrap

import pytest

from stuart.analysis.names import bound_names, needed_names
from stuart.analysis.scopes import analyse

NAMES = "abcd"
# No line opens two scopes, so a scope is known by its line.
STATEMENTS = [
    *("{0} = {1}.x({2})", "{0}, *{1} = {2}", "{0} += {1}", "{0}: {1} = {2}", "{0}: int", "del {0}"),
    *("import {0}.x", "import x as {0}", "from x import {0}, y as {1}", "print(({0} := {1}))"),
    *("lambda {0}, y={1}: {2}", "({0} for {1} in {2} if {0})", "(({0} := {1}) for {2} in x)"),
    *("f'{{{0}}}'", "{0}.x = {1}[{2}]", "global {0}", "nonlocal {0}"),
]
BLOCKS = [
    *("def {0}({1}, *y, z={2}):", "async def f(*, {0}: {1}) -> {2}:", "def f():", "def g():"),
    *("class {0}({1}, y={2}):", "for {0} in {1}:", "with {0} as {1}:", "if {0}:"),
    "try: pass\nexcept {0} as {1}:",
    "match {0}:\n case [{1}, *{2}]:",
    "match x:\n case {{1: {0}.y(z={1}), **{2}}}:",
]


def program(chance, depth=0):
    lines = []
    for _ in range(chance.randint(1, 3)):
        is_block = chance.random() < 0.7 - depth / 6
        lines.append(chance.choice(BLOCKS if is_block else STATEMENTS))
        lines[-1] = lines[-1].format(*chance.sample(NAMES, 3))
        if is_block:
            lines.append(textwrap.indent(program(chance, depth + 1), "    "))
    return "\n".join(lines)


def binders_by_python(table, around=()):
    """For each scope's line and each name in it, the line of the scope that binds it, or 0."""
    for name in set(table.get_identifiers()) & set(NAMES) if around else ():
        # `is_global` mistakes some of these, and `is_free` those that a class only passes on.
        scopes = [table, *(outer for outer in around[:-1] if outer.get_type() == "function")]
        symbols = [
            (scope, scope.lookup(name)) for scope in scopes if name in scope.get_identifiers()
        ]
        binder = next((scope for scope, symbol in symbols if not symbol.is_free()), None)
        is_local = binder and binder.lookup(name).is_local()
        yield (table.get_lineno(), name), binder.get_lineno() if is_local else 0
    for child in table.get_children():
        if child.get_name() != "__annotate__":
            yield from binders_by_python(child, (table, *around))


@pytest.mark.parametrize("seed", range(4))
def test_each_name_is_bound_where_symtable_says(seed):
    chance, compared = random.Random(seed), 0
    for _ in range(300):
        text = program(chance)
        try:
            expected = dict(binders_by_python(symtable.symtable(text, "m.py", "exec")))
        except SyntaxError:
            continue
        # From 3.14 on, annotations have a symbol table of their own.
        module, regions = analyse(ast.parse(text).body, annotations=sys.version_info < (3, 14))
        lines = {region.scope: getattr(region.scope.node, "lineno", 0) for region in regions}
        scopes = {line: scope for scope, line in lines.items()}
        found = {(line, name): lines[scopes[line].binder(name)] for line, name in expected}
        assert found == expected, text
        for region in regions:
            names = {dotted.partition(".")[0] for dotted, _ in region.uses} & set(NAMES)
            known = all((lines[region.scope], name) in expected for name in names)
            assert known or region.scope is module, text
        compared += len(expected)
    assert compared > 500


@pytest.mark.parametrize(
    ("text", "needed"),
    [
        ("class C:\n a = a", "a"),
        ("class C:\n a = 1\n b = a", ""),
        ("class C:\n a: int\n b = a", "a int"),
        ("class C:\n if x:\n  a = 1\n  b = a", "x"),
        ("class C:\n a = 1\n b = [a for _ in x]", "a x"),
        ("class C:\n a = 1\n b = [1 for _ in a]", ""),
        ("class C:\n a = 1\n def f(self): return a", "a"),
        ("def f(a):\n class C:\n  a = a", "a"),
        ("def f():\n [(a := 1) for _ in x]\n return a", "x"),
        ("def f():\n match x:\n  case {**a}: return a", "x"),
        (
            "def f(a: 'list[B]', b: Literal['c'], c: Annotated[D, 'e']): 1",
            "Annotated B D Literal list",
        ),
        ("def f(a: 'any two words'): 1", ""),
    ],
)
def test_needed_names_are_those_that_reach_the_module(text, needed):
    assert needed_names(ast.parse(text).body) == set(needed.split())


def test_bound_names_stay_out_of_functions_and_classes():
    text = "import a.b\ndef c(d): e = 1\nclass F: g = 1\n[(h := i) for i in x]\ndel j"
    assert bound_names(ast.parse(text).body) == {"a", "c", "F", "h"}


@pytest.mark.skipif(sys.version_info < (3, 12), reason="needs type parameters")
def test_type_parameters_have_a_scope_of_their_own():
    text = (
        "class C[T: B](D[T]):\n E = 1\n def f[U](self, a: E, b: U): return T, U\ntype X[V] = V | W"
    )
    assert needed_names(ast.parse(text).body) == {"B", "D", "W"}
