import random

import pytest

from stuart.execution.environment.declared import declared, named_requirement
from stuart.execution.environment.metadata import identity, reader_of
from stuart.execution.environment.recipe import recipe_for
from stuart.settings import Settings
from tests.support.trees import tree_of

PYPROJECT = """
[project]
name = "Shop"
dependencies = ["a>=1"]
[project.optional-dependencies]
test = ["b", "shop[fast]"]
docs = ["unwanted"]
[dependency-groups]
dev = ["d", {include-group = "dev"}]
"""


def read(files):
    tree = tree_of(files)
    main, both = declared(tree), declared(tree, for_tests=True)
    return sorted(map(str, main)), sorted(map(str, both - main))


def test_extras_and_groups_for_tests_count_and_others_do_not():
    assert read({"pyproject.toml": PYPROJECT}) == (["a>=1"], ["b", "d"])


def test_requirements_files_give_names_and_never_options():
    files = {
        "requirements.txt": "\ufeffa==1 \\\r\n --hash=sha256:00\r\nb  # why\r\n-e .\r\n./local",
        "requirements-dev.txt": "c\nd @ file:///d.tar.gz\n--index-url http://localhost/\n",
    }
    assert read(files) == (["a==1", "b"], ["c"])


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
        tree = tree_of({"pyproject.toml": f"[{header}]\n{body}"})
        assert all(requirement.name == "a" for requirement in declared(tree, for_tests=True))
        assert recipe_for(tree, Settings(), "3.11.0").synced is None
        if stated := identity(reader_of(tree)):
            assert not any(".." in name for name in [*stated.dist_info(), *stated.scripts()])
