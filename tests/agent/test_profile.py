import pytest

from stuart.agent.profile import Profile
from stuart.errors import StuartError


def test_the_shipped_prompts_render():
    Profile().check()
    assert Profile().strategy.samples == 1


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("coder.j2", "{{ no_such_variable }}", "no_such_variable"),
        ("_task.j2", "{% if %}", "line 1"),
        ("tester.j2", "{{ task.__class__.__mro__ }}", "SecurityError"),
        ("coder.j2", "{% if lessons %}{{ 1 / 0 }}{% endif %}", "ZeroDivisionError"),
        ("profile.toml", "iterations = 0", "iterations"),
        ("profile.toml", "speed = 9", "speed"),
    ],
)
def test_a_broken_profile_is_refused_with_the_cause(tmp_path, file, text, cause):
    (tmp_path / file).write_text(text)
    with pytest.raises(StuartError, match=cause):
        Profile(tmp_path).check()


def test_a_folder_of_other_files_is_not_taken_for_the_default_profile(tmp_path):
    assert Profile(tmp_path).templates == Profile().templates
    (tmp_path / "run.json").write_text("{}")
    with pytest.raises(StuartError, match="Give the profile's own folder"):
        Profile(tmp_path)
