import random

import pytest

from stuart.execution.environment.declared import declared, named_requirement
from stuart.execution.environment.metadata import identity, reader_of
from tests.support.trees import tree_of

PYPROJECT = """
[project]
name = "Shop"
dependencies = ["a>=1"]
[project.optional-dependencies]
test = ["b", "shop[fast]"]
fast = ["c", "shop[test]"]
docs = ["unwanted"]
[dependency-groups]
dev = ["d", {include-group = "lint"}]
lint = ["e", {include-group = "dev"}]
"""


def read(files):
    found = declared(reader_of(tree_of(files)))
    return [sorted(map(str, group)) for group in (found.main, found.for_tests, found.skipped)]


def test_pyproject_extras_and_groups_are_followed_through_cycles():
    assert read({"pyproject.toml": PYPROJECT}) == [["a>=1"], ["b", "c", "d", "e"], []]


def test_requirements_files_give_names_and_never_options():
    files = {
        "requirements.txt": "\ufeffa==1 \\\r\n --hash=sha256:00\r\n# n\r\n-r more/x.txt\r\n-e .",
        "more/x.txt": "b  # why\n-r ../requirements.txt\n--index-url http://localhost/\n./local\n",
        "requirements-dev.txt": "c\nd @ file:///d.tar.gz\n",
    }
    skipped = ["--index-url http://localhost/", "./local", "d @ file:///d.tar.gz"]
    assert read(files) == [["a==1", "b"], ["c"], skipped]


def test_setuptools_files_are_read_without_being_run():
    files = {
        "setup.cfg": "[options]\ninstall_requires =\n  a\n[options.extras_require]\ntesting = b\n",
        "setup.py": "setup(install_requires=['c'], extras_require={'dev': ['d'], 1: 2})\n1 / 0\n",
    }
    assert read(files) == [["a", "c"], ["b", "d"], []]


def test_poetry_constraints_become_specifiers():
    text = '[tool.poetry.dependencies]\npython="^3.9"\na="^1.2"\nb="^0.3.1"\nc="*"\nd="2.0"\n'
    assert read({"pyproject.toml": text})[0] == ["a==1.*,>=1.2", "b==0.3.*,>=0.3.1", "c", "d==2.0"]


@pytest.mark.parametrize(
    "text", ["", "-e .", "a b", "a @ file:///x", "a===/../x", "a\nb", "(" * 400]
)
def test_only_a_named_package_is_a_requirement(text):
    assert named_requirement(text) is None


def test_a_dynamic_version_comes_from_the_sdists_metadata():
    files = {"pyproject.toml": PYPROJECT, "PKG-INFO": "Name: shop\nVersion: 3.1\n\nVersion: 9\n"}
    stated = identity(reader_of(tree_of(files)))
    assert (stated.name, stated.version) == ("Shop", "3.1")


def test_values_of_the_wrong_type_never_crash_or_become_paths():
    chance = random.Random(1)
    values = ["1", '"../x"', '"a"', "[1, {a = 1}]", '["a"]', "{a = 1}", '{"../x" = "m:f"}', "true"]
    keys = ["name", "version", "dependencies", "optional-dependencies", "scripts", "entry-points"]
    for _ in range(200):
        body = "".join(f"{key} = {chance.choice(values)}\n" for key in keys)
        header = chance.choice(["project", "tool.poetry", "dependency-groups"])
        reader = reader_of(tree_of({"pyproject.toml": f"[{header}]\n{body}"}))
        assert all(requirement.name == "a" for requirement in declared(reader).main)
        if stated := identity(reader):
            assert not any(".." in name for name in [*stated.dist_info(), *stated.scripts()])
