"""Tells a broken environment from a red draft."""

import re
from collections import Counter

from stuart.errors import StuartError
from stuart.gate.judging.failures import error_of
from stuart.gate.pytest.outcomes import Outcomes, any_passed
from stuart.records.tree import Tree

_MISSING = re.compile(r"(?:No module named|could not import|metadata was found for) '?([\w-]+)")
_UNFINISHED = re.compile(r"assert|AssertionError|Failed|NotImplemented|ImportError: cannot import")


def require_a_pass(tree: Tree, before: Outcomes, after: Outcomes, *, final: bool) -> None:
    """Raises if there are tests, and none passes on either the base or the draft.

    Failures that come from unfinished code never raise. A missing package always does, and any
    other cause only on the `final` run, that of the whole suite.
    """
    if not before or not after or any_passed(before, after):
        return
    old = [outcome for node, outcome in after.items() if node in before] or after.values()
    errors = Counter(error_of(outcome).splitlines()[0] for outcome in old)
    for error, _ in errors.most_common():
        if (missing := _MISSING.search(error)) and not _is_own(tree, missing[1], error):
            raise StuartError(
                f"No test can pass, with or without the draft: {error}. Run `stuart install` "
                "to install the project's dependencies, or set `python` to an interpreter that "
                "has them."
            )
    if final and not any(map(_UNFINISHED.match, errors)):
        raise StuartError(
            f"No test passes, with or without the draft: {errors.most_common(1)[0][0]}. "
            "Make one pass, or check the set-up with `stuart doctor` and `stuart install`."
        )


def _is_own(tree: Tree, name: str, error: str) -> bool:
    folders = (f"{name}/", f"src/{name}/")
    exists = tree.module_path(name) or any(path.startswith(folders) for path in tree.stamps)
    return bool(exists) and "metadata" not in error
