"""Finds keys and tokens by their shapes, with Kingfisher's rules. Its scanner uses no network."""

import re
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

MASK = "[key]"
_LABELLED = re.compile(
    r"://[^\s:/@]{0,99}:[^\s/@]{1,999}@|private key"
    r"|(?:key|token|secret|passw|bearer).{0,40}?[=:\s\"'](?=[\w+.~-]{0,15}\d)[\w+.~-]{16}",
    re.IGNORECASE,
)
_LONG_WORD = re.compile(r"[\w+-]{16,}", re.ASCII)
_HASH = re.compile(r"[\da-f-]+", re.IGNORECASE)
# Names that people write seldom change case, or go between letters and digits, in these ways.
_ODD_JOINT = re.compile(r"[A-Za-z](?=\d)|\d(?=[A-Za-z])|[a-z](?=[A-Z](?![a-z]{2}))|[A-Z]{2}[a-z]")
_UNBROKEN = re.compile(r"[A-Z\d]{16}|[a-z\d]{24}")
_PREFIXED = re.compile(r"(?!test)[a-z]{2,8}[_-](?=.*[A-Z])(?=.*[a-z]).{20}")
# As in postgres://user:password@host.
_EXAMPLE_PASSWORD = re.compile(r"[a-z_]{1,12}|[A-Z_]{1,12}")
_SHORTEST_ALONE = 12


def without_known_shapes(text: str) -> str:
    for secret in sorted(_secrets_in(text), key=len, reverse=True):
        if len(secret) >= _SHORTEST_ALONE:
            text = text.replace(secret, MASK)
        elif not _EXAMPLE_PASSWORD.fullmatch(secret):
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", MASK, text)
    return text


def _secrets_in(text: str) -> set[str]:
    findings = _scanner().scan(text.encode(errors="replace")) if _may_hold_one(text) else []
    providers = {_provider(finding.rule_id) for finding in findings if finding.visible}
    # The other half of a pair, such as AWS's secret key, is reported as an invisible finding.
    return {
        finding.secret
        for finding in findings
        if finding.visible
        or (_provider(finding.rule_id) in providers and len(finding.secret) >= _SHORTEST_ALONE)
    }


def _may_hold_one(text: str) -> bool:
    """Loading the rules takes half a second, which ordinary prose and code need not pay."""
    words = (word for word in _LONG_WORD.findall(text) if not _HASH.fullmatch(word))
    return any(map(_looks_random, words)) or bool(_LABELLED.search(text))


def _looks_random(word: str) -> bool:
    return len(_ODD_JOINT.findall(word)) >= 3 or bool(
        _UNBROKEN.search(word) or _PREFIXED.match(word)
    )


def _provider(rule_id: str) -> str:
    return rule_id.partition("-")[0]


@cache
def _scanner() -> "Scanner":
    from kingfisher_sdk import Scanner

    # A secret that was decoded from base64 is not in the text, so it could not be replaced.
    return Scanner(base64=False)
