import pytest

from stuart.records.paths import is_secret, path_problem
from tests.support.trees import edited, tree_of

CART = "class Cart:\n    @property\n    def n(s): ...\n\n    @n.setter\n    def n(s, v): ...\n"
TREE = tree_of(
    {"src/shop/__init__.py": "", "src/shop/cart.py": CART, "README.md": "# Shop\n"}
    | {"pkg.py": "a = 1\n", "pkg/__init__.py": "b = 2\n", "v1.0/x.py": "c = 3\n"}
)


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("shop", "shop"),
        ("src/shop/cart.py", "shop.cart"),
        ("./README.md", "README.md"),
        ("shop.cart:Cart.n#1", "shop.cart:Cart.n"),
        ("src/shop/cart.py:Cart.n#2", "shop.cart:Cart.n#2"),
        ("src/shop/cart.py:5", "shop.cart:Cart.n#2"),
        ("pkg:b", "pkg:b"),
        ("pkg.py:a", "pkg.py:a"),
        ("v1.0/x.py:c", "v1.0/x.py:c"),
    ],
)
def test_every_spelling_finds_the_one_name(given, name):
    assert TREE.find(given).name == name


@pytest.mark.parametrize("name", ["", ":", "shop:x", "pkg:a", "shop.cart:0", "shop.cart:99"])
def test_what_is_not_there_is_not_found(name):
    assert TREE.find(name) is None


def test_a_class_includes_its_methods():
    assert TREE.find("shop.cart:Cart").source == CART


def test_changing_a_tree_back_leaves_no_difference():
    changed = edited(TREE, {"pkg.py": None, "new.py": ""})
    assert TREE.differences(changed) == ["new.py", "pkg.py"]
    assert changed.digest != TREE.digest
    back = edited(changed, {"pkg.py": "a = 1\n", "new.py": None})
    assert (TREE.differences(back), back.digest) == ([], TREE.digest)


@pytest.mark.parametrize(
    "path",
    [
        *("../x", "/x", "a//b", "a/./b", "", "a\0", ".git/hooks/x", "a/.GIT/config", ".stuart/x"),
        *("stuart.db", "Stuart.toml", "a/" * 64 + "b", "é" * 128, "\udcff"),
    ],
    ids=ascii,
)
def test_paths_that_could_leave_the_tree_or_reach_git_are_named_as_problems(path):
    assert path_problem(path)


@pytest.mark.parametrize("path", ["a b/é.py", ".gitignore", "docs/stuart.toml", "-x", "a..b"])
def test_unusual_paths_are_fine(path):
    assert path_problem(path) is None


def test_secrets_are_known_by_name_or_content_and_templates_are_not():
    key = b"-----BEGIN EC PRIVATE KEY-----\r\nZHVtbXk=\r\n"
    assert all(map(is_secret, [".env", "app/.env.local", "id_ed25519", "a.p12"]))
    assert is_secret("server.pem", key)
    assert not any(map(is_secret, [".env.example", "id_rsa.pub", "env.py"]))
    assert not is_secret("cert.pem", b"-----BEGIN CERTIFICATE-----\n")


def test_a_key_inside_json_or_yaml_and_a_named_env_file_are_secrets():
    head, body = "-----BEGIN PRIVATE KEY-----", "ZHVtbXkt" * 8
    assert is_secret("account.json", f'{{"private_key": "{head}\\n{body}\\n"}}'.encode())
    assert is_secret("tls.yaml", f"key: |\n  {head}\n  {body}\n".encode())
    assert is_secret("deploy/production.env")
    assert not is_secret("README.md", f"It starts with `{head}`:\n  {head}\n  ...\n".encode())
    assert not is_secret("example.env")
