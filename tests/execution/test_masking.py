import json
from urllib.parse import quote

import pytest

from stuart.debug import without_secrets
from stuart.execution.masking import Masker

PASSWORD = "dümmy'p\"ss/w0rd"
URL = f"postgresql://shop:{quote(PASSWORD, safe='')}@localhost:5432/shop"
TOKEN = "dummy0token1abcdefghij2klmnopqrst"


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        (f"at {URL}.", "at [$URL]."),
        (f"password {PASSWORD}!", "password [$URL]!"),
        (repr(PASSWORD), "'[$URL]'"),
        (repr(PASSWORD.encode()), "b'[$URL]'"),
        (json.dumps(PASSWORD), '"[$URL]"'),
        (f"?u={quote(URL, safe='')}", "?u=[$URL]"),
        (URL.replace("postgresql", "pg"), "pg://shop:[$URL]@localhost:5432/shop"),
        (f"'{URL[:24]}...{URL[-30:]}'", "'[$URL]...[$URL]'"),
        (f"'{TOKEN[:5]}[20 chars]{TOKEN[-8:]}'", "'[$TOKEN][20 chars][$TOKEN]'"),
        (f"- {TOKEN[9:]}", "- [$TOKEN]"),
        ("shy, 'a\\nshy1' shy1 test_shy1", "shy, 'a\\n[$WORD]' [$WORD] test_shy1"),
        ("redis://:x@h x", "redis://[$SHORT]h x"),
        ("1 passed... true on localhost:5432", "1 passed... true on localhost:5432"),
    ],
)
def test_a_value_is_masked_in_its_usual_forms_and_little_else_is(text, masked):
    values = {"URL": URL, "TOKEN": TOKEN, "WORD": "shy1", "SHORT": "a://u:x@b"}
    masker = Masker((values | {"N": "1", "ON": "true", "PORT": "5432", "NONE": ""}).items())
    assert masker.mask(text) == masked
    assert masker.mask(masked) == masked


def test_the_log_and_transcripts_learn_of_a_value():
    Masker([("URL", URL)])
    assert without_secrets(f"{URL} {PASSWORD}") == "[key] [key]"
