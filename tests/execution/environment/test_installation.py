from stuart.execution.environment.installation import Installation
from stuart.execution.environment.outputs import build_outputs
from tests.support.trees import write_files


def test_ignored_outputs_are_found_past_a_malformed_pattern_and_keys_are_not(tmp_path):
    ignored = ["shop/parser.py", "shop/api_keys.py", "shop/token.json"]
    files = dict.fromkeys(["shop/__init__.py", *ignored], "")
    write_files(tmp_path, files | {".gitignore": "\n".join(["[z-a]", "bad\\", *ignored])})
    assert (
        list(build_outputs(Installation(tmp_path, False, (), (tmp_path,), (), ()))) == ignored[:1]
    )
