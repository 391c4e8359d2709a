import shutil
import tarfile

import pytest

from stuart.errors import StuartError
from stuart.events import Notice
from stuart.execution.environment.builds import Builds
from stuart.execution.executor import Executor
from stuart.layout import Layout
from stuart.settings import Settings
from stuart.workspace.dependencies.installing import packages_of
from tests.support.environments import (
    install_copy,
    make_venv,
    make_wheel,
    package,
    printed_by,
    use_only_wheels_in,
    uv,
)
from tests.support.projects import git, make_repository, on_disk
from tests.support.trees import edited, tree_of, write_files

HEAD = '[project]\nname = "shop"\nversion = "4"\nrequires-python = ">=3.11"\n'
NEEDS_ALPHA = HEAD + 'dependencies = ["alpha"]\n'


@pytest.fixture(autouse=True)
def wheels(tmp_path, monkeypatch):
    folder = use_only_wheels_in(tmp_path / "wheels", monkeypatch)
    make_wheel(folder, "alpha")
    return folder


@pytest.fixture
def layout(tmp_path):
    (tmp_path / "project").mkdir()
    return Layout(tmp_path / "project", in_place=True)


@pytest.fixture
def executor(layout):
    events = []
    with Executor(layout, Settings(), events.append) as executor:
        executor.notices = lambda: " ".join(e.text for e in events if isinstance(e, Notice))
        yield executor


def install(executor, tree):
    return packages_of(executor.staging.environments.install(tree, tree, bytecode=False))


def test_a_live_executor_gets_the_declared_packages_and_their_commands(executor, wheels):
    make_wheel(wheels, "alpha", requires=["beta"], scripts="alpha = alpha:main")
    make_wheel(wheels, "beta", "2.0")
    groups = '[dependency-groups]\ndev = ["unobtainable"]\n'
    tree, before = tree_of({"pyproject.toml": NEEDS_ALPHA + groups}), executor.fingerprint
    assert install(executor, tree) == ["alpha==1.0", "beta==2.0", "pytest==8.0"]
    assert executor.fingerprint != before
    code = "import beta, importlib.metadata as m; print(beta.VERSION, m.version('shop'))"
    assert printed_by(executor, tree, code) == "2.0 4"
    assert executor.run(tree, ["alpha"]).output == "1.0\n"
    assert "Left out unobtainable" in executor.notices()


@pytest.mark.parametrize("lock", ["uv.lock", "pylock.toml", "poetry.lock"])
def test_the_locked_version_is_installed_and_not_the_newest(executor, wheels, tmp_path, lock):
    folder = write_files(tmp_path / "locking", {"pyproject.toml": NEEDS_ALPHA})
    if lock == "poetry.lock":
        text = '[[package]]\nname = "alpha"\nversion = "1.0"\n'
    elif lock == "pylock.toml":
        wheel = (wheels / "alpha-1.0-py3-none-any.whl").as_uri()
        text = 'lock-version = "1.0"\ncreated-by = "test"\n[[packages]]\nname = "alpha"\n'
        text += f'version = "1.0"\nwheels = [{{url = "{wheel}", hashes = {{}}}}]\n'
    else:
        uv(folder, "lock")
        text = (folder / lock).read_text()
    make_wheel(wheels, "alpha", "2.0")
    assert "alpha==1.0" in install(executor, tree_of({"pyproject.toml": NEEDS_ALPHA, lock: text}))


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": HEAD + '[project.optional-dependencies]\ntest = ["alpha"]\n'},
        {"pyproject.toml": HEAD + '[dependency-groups]\ntests = ["alpha"]\ndocs = ["no"]\n'},
        {"pyproject.toml": '[tool.poetry.group.test.dependencies]\nalpha = "^1"\n'},
        {"requirements-dev.txt": "-r more/alpha.txt\n", "more/alpha.txt": "alpha"},
        {"tox.ini": "[testenv]\ndeps =\n  alpha\n  py27: absent\n"},
        {"requirements.txt": "alpha\r\n".encode("utf-16")},
        {"requirements.txt": "\ufeffalpha\r\n"},
        {"backend/requirements.txt": "alpha"},
        {"pyproject.toml": HEAD + '[tool.pdm.dev-dependencies]\ntest = ["alpha", "-e ./x"]\n'},
        {"pyproject.toml": HEAD + '[tool.hatch.envs.hatch-test]\nextra-dependencies = ["alpha"]'},
    ],
    ids=["extra", "group", "poetry", "file", "tox", "utf-16", "bom", "nested", "pdm", "hatch"],
)
def test_dependencies_are_found_wherever_projects_keep_them(executor, files):
    assert install(executor, tree_of(files)) == ["alpha==1.0", "pytest==8.0"]


def test_pips_index_settings_serve_where_uv_has_none(executor, wheels, monkeypatch):
    monkeypatch.delenv("UV_CONFIG_FILE")
    monkeypatch.setenv("UV_NO_CONFIG", "1")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(wheels))
    assert "alpha==1.0" in install(executor, tree_of({"requirements.txt": "alpha"}))


def test_a_local_index_may_link_to_the_folder_beside_it(executor, wheels, tmp_path, monkeypatch):
    for wheel in wheels.iterdir():
        link = f'<a href="../../wheels/{wheel.name}">{wheel.name}</a>'
        write_files(tmp_path / "simple", {f"{wheel.name.partition('-')[0]}/index.html": link})
    monkeypatch.delenv("UV_CONFIG_FILE")
    monkeypatch.setenv("UV_NO_CONFIG", "1")
    monkeypatch.setenv("PIP_INDEX_URL", (tmp_path / "simple").as_uri())
    assert "alpha==1.0" in install(executor, tree_of({"requirements.txt": "alpha"}))


def test_a_build_never_sees_an_index_login_without_consent(executor, monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", "http://user:dummy-password@127.0.0.1:9/simple")
    with pytest.raises(StuartError, match="index_logins") as refusal:
        install(executor, tree_of({"requirements.txt": "alpha"}))
    assert "dummy-password" not in str(refusal.value)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"pyproject.toml": "[project"}, "pyproject.toml is not valid TOML"),
        ({"pyproject.toml": NEEDS_ALPHA, "uv.lock": "version = 1\n[[package]]\n"}, "uv.lock"),
        ({"requirements.txt": "alpha==7"}, "alpha==7"),
        (package("shop") | {"backend.py": "raise OSError('no compiler')"}, "no compiler"),
        ({".python-version": "3.99"}, "needs Python 3.99"),
    ],
    ids=["toml", "lock", "pin", "build", "python"],
)
def test_a_failure_gives_its_cause_and_leaves_the_last_environment(executor, layout, files, cause):
    good = tree_of({"requirements.txt": "alpha"})
    install(executor, good)
    with pytest.raises(StuartError, match=cause) as failure:
        install(executor, tree_of(files))
    assert len(str(failure.value).splitlines()) <= 10
    assert len(list(Builds(layout).folder.glob("[0-9]*"))) == 1
    assert printed_by(executor, good, "import alpha; print(alpha.VERSION)") == "1.0"


def test_a_pin_with_no_wheel_is_built_with_no_home_or_keys(
    isolation, executor, wheels, tmp_path, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-key")
    private = write_files(tmp_path / "private", {"notes": "dummy"})
    probe = f"""
import contextlib, os
assert "OPENAI_API_KEY" not in os.environ
with contextlib.suppress(OSError):
    os.mkdir({str(tmp_path / "ran")!r})
with contextlib.suppress(OSError):
    raise SystemExit(open({str(private / "notes")!r}).read())
"""
    files = package("built")
    files["backend.py"] += f"{probe}\nbuild_wheel = build_editable\n"
    source = write_files(tmp_path / "built-1.0", files)
    with tarfile.open(wheels / "built-1.0.tar.gz", "w:gz") as archive:
        archive.add(source, source.name)
    assert "built==1.0" in install(executor, tree_of({"requirements.txt": "built==1.0"}))
    assert not (tmp_path / "ran").exists()


def test_a_persons_environment_is_added_to_and_never_changed(executor, layout, wheels):
    site = make_venv(layout.root / ".venv")
    install_copy(site, "beta", {"beta.py": "VERSION = 'theirs'\n"})
    install_copy(site, "gamma", {"gamma.py": "VERSION = 'theirs'\n"})
    make_wheel(wheels, "gamma", "2.0")
    before, tree = on_disk(layout.root), tree_of({"requirements.txt": "alpha\nbeta\ngamma>=2\n"})
    assert install(executor, tree) == ["alpha==1.0", "gamma==2.0", "pytest==8.0"]
    code = "import alpha, beta, gamma; print(alpha.VERSION, beta.VERSION, gamma.VERSION)"
    assert printed_by(executor, tree, code) == "1.0 theirs 2.0"
    assert on_disk(layout.root) == before


def test_each_member_of_a_workspace_is_imported_from_the_draft(isolation, executor):
    files = package("core", "libs/core/") | package("web", "apps/web/", 'dependencies = ["core"]')
    files["pyproject.toml"] = HEAD + '[tool.uv.workspace]\nmembers = ["libs/*", "apps/*"]\n'
    files["pyproject.toml"] += "[tool.uv.sources]\ncore = {workspace = true}\n"
    install(executor, tree := tree_of(files))
    draft = edited(tree, {"libs/core/src/core/__init__.py": "WHO = 'draft'\n"})
    code = "import core, web; print(core.WHO, web.WHO)"
    assert printed_by(executor, draft, code) == "draft committed"


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_a_version_file_is_made_and_an_extension_follows_its_source(isolation, executor, layout):
    files = package("shop") | {"src/shop/fast.c": "int answer(void) { return 1; }\n"}
    git(make_repository(layout.root, files), "tag", "v3.1")
    install(executor, tree := tree_of(files))
    code = (
        "import ctypes, shop._version as v; print(v.TAG, ctypes.CDLL('src/shop/fast.so').answer())"
    )
    draft = edited(tree, {"src/shop/fast.c": "int answer(void) { return 2; }\n"})
    assert [printed_by(executor, on, code) for on in (tree, draft, tree)] == [
        f"v3.1 {answer}" for answer in (1, 2, 1)
    ]
    printed_by(executor, edited(tree, {"src/shop/__init__.py": "WHO = 'draft'\n"}), "")
    assert len(Builds(layout).listed()) == 2
    assert git(layout.root, "status", "--porcelain") == ""


def test_stuarts_packages_never_stand_in_for_the_projects(executor):
    tree = tree_of({"shop.py": ""})
    assert "No module named 'libcst'" in printed_by(executor, tree, "import libcst")
    tree = tree_of({"markupsafe/__init__.py": "", "pyproject.toml": '[project]\nname="markupsafe"'})
    assert "ModuleNotFoundError" in printed_by(executor, tree, "import markupsafe._speedups")
