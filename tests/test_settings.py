import shutil

import pytest

from stuart import Project, config, settings
from stuart.errors import StuartError
from stuart.layout import Layout
from tests.support.projects import git, make_project, stuart


@pytest.fixture
def layout(tmp_path, monkeypatch):
    monkeypatch.delenv("STUART_MUTATION_SECONDS")
    return Layout(tmp_path)


def test_flags_beat_variables_beat_the_project_beat_the_user(layout, monkeypatch):
    def winner(flags=None):
        return settings.load(layout, flags).model

    config.save("model", "user")
    assert winner() == "user"
    config.save("model", "project", layout)
    assert winner() == "project"
    assert not settings.is_users_choice(layout, "model")
    config.save("model", "local", layout, local=True)
    assert winner() == "local"
    assert settings.is_users_choice(layout, "model")
    monkeypatch.setenv("STUART_MODEL", "variable")
    assert (winner({"model": None}), winner({"model": "flag"})) == ("variable", "flag")
    assert config.describe(layout, "model").settings["model"].source == "STUART_MODEL"


def test_a_clone_cannot_choose_the_endpoint_or_loosen_the_sandbox(layout):
    (layout.root / ".env").write_text("OPENAI_BASE_URL=http://127.0.0.1:1\n")
    layout.settings.write_text(
        'base_url = "http://127.0.0.1:1"\napi_key = "dummy"\nbackend = "compatible"\n'
        'sandbox = "off"\nnetwork = true\nmax_cost = 1e9\n'
    )
    assert settings.load(layout) == settings.Settings()
    assert "base_url, api_key, backend, sandbox, network" in settings.ignored_in_project(layout)
    with pytest.raises(StuartError, match="without --project"):
        config.save("sandbox", "off", layout)


def test_openai_base_url_is_not_applied_to_a_local_backend(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1/v1")
    assert settings.load(None).base_url == "http://127.0.0.1:1/v1"
    assert settings.load(None, {"backend": "ollama"}).base_url is None


def test_a_file_saved_on_windows_reads_like_a_clean_one(layout):
    text = 'in_place = true\ndescription = """Café\nbar"""\n[roles.coder]\ntemperature = 0.5\n'
    layout.settings.write_text(text)
    clean = settings.load(layout), Layout.at(layout.root)
    layout.settings.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert (settings.load(layout), Layout.at(layout.root)) == clean


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"modle = 'x'", "Did you mean model"),
        (b"test_timeout = 'soon'", r"test_timeout \(from stuart.toml\)"),
        (b"test_timeout = inf", "test_timeout"),
        (b"checks = [1]", "checks"),
        (b'pytest_args = "\'open"', "pytest_args"),
        (b"[roles.coder]\ntemperature = 9", "roles.coder.temperature"),
        (b"roles = 1", "no setting 'roles'"),
        (b"env = 1", "must be a table"),
        (b"env = 'A=b'", "must be a table"),
        (b"[env]\n'A;B' = 'x'", "env.A;B .* only letters"),
        (b'[env]\n"A\\nB" = 1', "only letters"),
        (b"[env.A]\nB = 'x'", "env.A.B .* only letters"),
        (b"env.A = ['x']", "env.A .* give text"),
        (b'env.A = "\\u0000"', "no NUL"),
        (b"env.HOME = '/'", "sets HOME itself"),
        (b"extras = ['--index=x']", "extras .* not a name"),
        (b"[services]\nport = 1", r"\[\[services]]"),
        (b"[[services]]\ncommand = 'x'", "services.port .* required"),
        (b"[[services]]\ncommand = 'x'\nport = true", "services.port"),
        (b"[[services]]\ncommand = ' '\nport = 1", "services.command"),
        (b"in_place = 'yes'", "true or false"),
        (b"name = ", "not valid TOML"),
        (b"name = " + b"[" * 5000, "not valid TOML"),
        ("name = 'é'".encode("utf-16"), "not UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_file_gets_one_line_that_names_the_cause(layout, data, cause):
    layout.settings.write_bytes(data)
    with pytest.raises(StuartError, match=cause) as raised:
        settings.load(Layout.at(layout.root))
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("pytest_args", "-k 'a or b'", ["-k", "a or b"]),
        ("pytest_args", "[]", []),
        ("checks", "[ -f x ]", ["[ -f x ]"]),
        ("checks", '["a b", "c"]', ["a b", "c"]),
        ("git", "false", False),
        ("env.DEBUG", "$HOME 1", "$HOME 1"),
        ("env", '{"A": 1, "B": true}', {"A": "1", "B": "true"}),
        ("services", '{"command": "a b", "port": 80}', [{"command": "a b", "port": 80}]),
        ("extras", "a,b c", ["a", "b", "c"]),
        ("groups", '[ "a" ]', ["a"]),
        ("packages", "a b", ["a", "b"]),
        ("build", "false", False),
        ("disk_mb", "100", 100),
        ("max_processes", "100", 100),
        ("roles.coder.temperature", "0.5", 0.5),
    ],
)
def test_a_saved_value_gets_its_type_keeps_comments_and_can_be_unset(layout, key, text, value):
    layout.settings.write_text("# Ours.\nname = 'shop'\n[roles.tester]\nmodel = 'm'\n")
    before = settings.load(layout)
    config.save(key, text, layout)
    assert config.describe(layout, key).settings == {key: config.Setting(value, "stuart.toml")}
    config.save(key, "", layout)
    assert settings.load(layout) == before
    assert layout.settings.read_text().startswith("# Ours.\n")


def test_a_key_is_private_on_disk_and_masked_when_shown():
    path = config.save("api_key", "dummy-key").file
    assert path.stat().st_mode & 0o077 == 0
    assert "dummy-key" not in f"{config.describe(None).as_json()} {settings.load(None)!r}"
    assert settings.load(None).api_key == "dummy-key"


@pytest.mark.parametrize(
    "line", ["ports = [1]", "pass_env.x = 1", '"network.x" = true', "[ports.a]", "Pass-Env = 'A'"]
)
def test_no_spelling_lets_a_clone_widen_the_sandbox(layout, line):
    layout.settings.write_text(line)
    assert settings.load(layout) == settings.Settings()
    assert "--local" in settings.ignored_in_project(layout)


def test_env_merges_by_name_across_layers(layout, monkeypatch):
    config.save("env.USERS", "u")
    layout.settings.write_text("[env]\nA = 1\nB = true\nC = 0.5\nD = ''\n")
    config.save("env.A", "mine", layout, local=True)
    monkeypatch.setenv("STUART_ENV", '{"C": "c"}')
    assert settings.load(layout).env == {"USERS": "u", "A": "mine", "B": "true", "C": "c", "D": ""}
    assert config.describe(layout).settings["env.B"] == config.Setting("true", "stuart.toml")


@pytest.mark.parametrize("text", ["[5432, 80]", "5432 80", "5432,80"])
def test_ports_are_json_or_words(monkeypatch, text):
    monkeypatch.setenv("STUART_PORTS", text)
    assert settings.load(None).ports == (5432, 80)


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("ports", "0"),
        ("ports", "[1"),
        ("ports", "[true]"),
        ("pass_env", "A=hunter2"),
        ("env", "[]"),
    ],
)
def test_a_wrong_value_is_refused_and_not_repeated(layout, key, text):
    with pytest.raises(StuartError, match=key) as raised:
        config.save(key, text, layout, local=True)
    assert "hunter2" not in str(raised.value)
    assert not settings.local_file(layout).exists()


def test_local_settings_follow_worktrees_and_nothing_else(tmp_path):
    def ports(folder):
        return settings.load(Layout(folder)).ports

    main, second = tmp_path / "main", tmp_path / "second"
    git(tmp_path, "init", "-q", "main")
    git(main, "commit", "-qm", "Start", "--allow-empty")
    git(main, "worktree", "add", "-q", str(second))
    saved = config.save("ports", "5432", Layout(second / "app"), local=True)
    assert not saved.file.is_relative_to(tmp_path)
    assert saved.file.stat().st_mode & 0o077 == 0
    assert (ports(main / "app"), ports(main), ports(second / "other")) == ((5432,), (), ())

    shutil.copytree(second, tmp_path / "archive")
    (tmp_path / "linked").mkdir()
    (tmp_path / "linked/.git").symlink_to(main / ".git")
    shutil.copytree(main, tmp_path / "copy")
    assert [ports(tmp_path / name / "app") for name in ("archive", "linked", "copy")] == [()] * 3

    shutil.rmtree(main)
    git(tmp_path, "init", "-q", "main")
    assert ports(main / "app") == ()


def test_config_says_where_it_wrote_and_a_live_project_notices(tmp_path):
    root = make_project(tmp_path / "shop")
    said = stuart(root, "config", "pytest_args", "x").out
    assert str(settings.user_file()) in said
    assert "every project" in said
    assert "--local" in said
    assert "--local" not in stuart(tmp_path, "config", "pytest_args", "").out
    assert stuart(root, "config", "--local", "--project", "git", "false").code == 2
    with Project.open(root) as project:
        assert project.run(["printenv", "WORD"]).output == ""
        assert stuart(root, "config", "--local", "env.WORD", "hello").code == 0
        assert project.run(["printenv", "WORD"]).output == "hello\n"
