"""What an ask's text says that the gate must know."""

import re
from collections.abc import Iterable

from stuart.gate.pytest.outcomes import families_of, path_of

_SENTENCE_END = re.compile(r"[.;!?]\s|\n")
_LEAVES_IT = re.compile(
    r"\b(ignor\w+|leave|skip|unrelated|except|remove|delete|xfail|already|do not|don't)\b",
    re.IGNORECASE,
)


def tests_to_mend(text: str, failing: Iterable[str]) -> list[str]:
    """The failing tests that an ask names, by function or by file, unless to leave them be."""
    wanted = " ".join(part for part in _SENTENCE_END.split(text) if not _LEAVES_IT.search(part))
    words, families = set(re.findall(r"\w+", wanted)), families_of(failing)
    by_name = [test for test in families if test.rpartition("::")[2] in words]
    files = (
        set(re.findall(r"[\w./-]+\.py\b(?!::)", wanted))
        if re.search("pass|fix|green", wanted, re.I)
        else set()
    )
    return by_name or [
        test for test in families if any(f"/{path_of(test)}".endswith(f"/{file}") for file in files)
    ]
