import re
import subprocess
import sys

import pytest

from stuart import config, settings
from stuart.errors import StuartError
from stuart.layout import Layout
from stuart.llm.connect import connect
from stuart.llm.endpoint import resolve
from stuart.llm.presets import PRESETS
from stuart.settings import Settings

ELSEWHERE = "https://models.invalid/v1"


def test_with_nothing_set_the_error_says_how_to_set_a_model():
    with pytest.raises(StuartError, match="(?s)OPENAI_API_KEY.*stuart config") as raised:
        connect(Settings())
    assert raised.value.exit_code == 2
    assert len(str(raised.value).splitlines()) <= 6


def test_the_openai_key_alone_is_enough(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-one\n")
    endpoint = resolve(Settings())
    assert (endpoint.backend, endpoint.key) == ("openai", "sk-one")
    assert (endpoint.url, endpoint.model) == (PRESETS["openai"].url, PRESETS["openai"].model)
    assert "sk-one" not in repr(endpoint)


def test_a_base_url_alone_means_compatible_and_gets_no_openai_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-one")
    endpoint = resolve(Settings(base_url=ELSEWHERE))
    assert (endpoint.backend, endpoint.key) == ("compatible", None)


def test_the_openai_key_goes_with_the_openai_base_url(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-one")
    monkeypatch.setenv("OPENAI_BASE_URL", ELSEWHERE + "/")
    endpoint = resolve(settings.load(None))
    assert (endpoint.url, endpoint.key) == (ELSEWHERE, "sk-one")


@pytest.mark.parametrize("backend", ["ollama", "llamacpp", "textgen"])
def test_a_local_preset_ignores_the_openai_variables(monkeypatch, backend):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-one")
    monkeypatch.setenv("OPENAI_BASE_URL", ELSEWHERE)
    endpoint = resolve(settings.load(None, {"backend": backend}))
    assert endpoint.url.startswith("http://127.0.0.1:")
    assert endpoint.key is None
    assert resolve(Settings(backend=backend, base_url=ELSEWHERE)).key is None


def test_a_local_preset_adds_v1_to_a_bare_host():
    assert resolve(Settings(backend="ollama", base_url="http://gpu:1/")).url == "http://gpu:1/v1"


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"backend": "compatible"}, "base_url"),
        ({"base_url": "http://host:port/v1"}, "base_url"),
        ({"base_url": "http://[::1/v1"}, "base_url"),
        ({"base_url": "http:///v1"}, "base_url"),
        ({"base_url": "http://a..b/v1"}, "base_url"),
        ({"base_url": "http://host/\x01"}, "base_url"),
        ({"base_url": "http://999.1.1.1/v1"}, "base_url"),
        ({"api_key": "sk-a\nb"}, "key"),
        ({"api_key": "sk-…"}, "key"),
    ],
)
def test_a_setting_that_cannot_work_is_named(given, named):
    with pytest.raises(StuartError, match=named):
        connect(Settings(**given))


def test_the_first_key_that_is_set_chooses_the_backend(monkeypatch):
    for backend in ("openrouter", "gemini", "anthropic", "openai"):
        monkeypatch.setenv(f"{backend.upper()}_API_KEY", f"dummy-{backend}")
        endpoint = resolve(Settings())
        assert (endpoint.backend, endpoint.key) == (backend, f"dummy-{backend}")


@pytest.mark.parametrize(
    ("url", "api", "address"),
    [
        ("https://api.openai.com/v1/", "responses", "/v1"),
        ("https://api.anthropic.com/v1", "anthropic", ""),
        ("https://generativelanguage.googleapis.com/v1beta/openai/", "gemini", ""),
        ("https://openrouter.ai/api/v1/chat/completions", "openrouter", "/api/v1"),
        ("https://x.openai.azure.com", "responses", "/openai/v1"),
        ("https://x.openai.azure.com/openai/responses?api-version=1", "responses", "/openai"),
        ("https://x.openai.azure.com/openai/deployments/d?api-version=1", "chat", "/deployments/d"),
        ("https://api.openai.com.invalid/v1", "chat", "/v1"),
    ],
)
def test_a_providers_own_address_means_its_own_api(url, api, address):
    endpoint = resolve(Settings(base_url=url, api_key="dummy", model="m"))
    assert endpoint.api == api
    assert endpoint.url.endswith(address or ".com")
    assert bool(endpoint.query) == ("?" in url)


def test_one_providers_key_is_not_sent_to_another(monkeypatch):
    assert resolve(Settings(api_key="sk-ant-dummy")).backend == "anthropic"
    stale = Settings(backend="gemini", api_key="sk-ant-dummy")
    with pytest.raises(StuartError, match="not sent to gemini"):
        resolve(stale)
    monkeypatch.setenv("GEMINI_API_KEY", "dummy-own")
    assert resolve(stale).key == "dummy-own"


@pytest.mark.parametrize("own", [{"backend": "ollama"}, {"base_url": "https://other.invalid/v1"}])
def test_a_role_on_another_server_does_not_get_the_shared_key(own):
    chosen = Settings(base_url=ELSEWHERE, api_key="dummy", roles={"coder": own})
    assert (resolve(chosen, "planner").key, resolve(chosen, "coder").key) == ("dummy", None)


@pytest.mark.parametrize("backend", ["compatible", "azure"])
def test_following_the_advice_sets_up_a_role_on_a_backend_of_its_own(backend, monkeypatch):
    values = {"URL": "https://own.openai.azure.com", "NAME": "deployed", "KEY": "dummy"}
    config.save("backend", "ollama")
    config.save("roles.coder.backend", backend)
    for _ in range(3):
        try:
            resolve(settings.load(None), "coder")
        except StuartError as error:
            if command := re.search(r"`stuart config (\S+) (\w+)`", str(error)):
                config.save(command[1], values[command[2]])
            else:
                monkeypatch.setenv(re.search(r"Set (\w+)", str(error))[1], values["KEY"])
    assert resolve(settings.load(None), "coder").url.startswith(values["URL"])
    assert resolve(settings.load(None), "planner").url == PRESETS["ollama"].url


def test_another_backend_leaves_behind_what_was_set_for_the_first(monkeypatch):
    for key, value in {"backend": "ollama", "base_url": ELSEWHERE, "api_key": "dummy"}.items():
        config.save(key, value)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-own")
    endpoint = resolve(settings.load(None, {"backend": "anthropic"}))
    assert (endpoint.url, endpoint.key) == (PRESETS["anthropic"].url, "dummy-own")


@pytest.mark.parametrize("form", ["[roles.coder]\n{} = '{}'", "'roles.coder.{}' = '{}'"])
@pytest.mark.parametrize("setting", [("base_url", ELSEWHERE), ("backend", "gemini")])
def test_a_project_cannot_move_a_role(tmp_path, form, setting):
    layout = Layout(tmp_path)
    layout.settings.write_text(form.format(*setting))
    assert settings.load(layout).roles == {}
    assert f"roles.coder.{setting[0]}" in settings.ignored_in_project(layout)


def test_no_provider_is_imported_until_a_model_is_used():
    code = (
        "import sys, stuart.cli.run, stuart.doctor, stuart.agent.pipeline, stuart.lab.commands\n"
        "sys.exit(bool({'openai', 'anthropic', 'google', 'pydantic_ai'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
