import pytest

from stuart import config, settings
from stuart.errors import StuartError
from stuart.layout import Layout


@pytest.fixture
def layout(tmp_path):
    return Layout(tmp_path)


def test_flags_beat_variables_beat_the_project_beat_the_user(layout, monkeypatch):
    def winner(flags=None):
        return settings.load(layout, flags).model

    config.save("model", "user")
    assert winner() == "user"
    config.save("model", "project", layout)
    assert winner() == "project"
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
