"""Apply `.gitignore` rules without git, for folders outside a repository."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


@dataclass(frozen=True)
class IgnoreRules:
    """The `.gitignore` files that apply to a folder, innermost first, each with its prefix."""

    files: tuple[tuple[str, "GitIgnoreSpec"], ...] = ()

    def with_file(self, prefix: str, text: str) -> "IgnoreRules":
        from pathspec import GitIgnoreSpec

        def is_valid(line: str) -> bool:
            # Git skips a malformed pattern; pathspec raises.
            try:
                GitIgnoreSpec.from_lines([line])
            except (ValueError, re.error):
                return False
            return True

        spec = GitIgnoreSpec.from_lines(filter(is_valid, text.splitlines()))
        return IgnoreRules(((prefix, spec), *self.files))

    def ignores(self, path: str) -> bool:
        """Whether the rules ignore a path. End a folder's path with a slash."""
        for prefix, spec in self.files:
            if (verdict := spec.check_file(path.removeprefix(prefix)).include) is not None:
                return verdict
        return False
