"""What `.gitignore` files say, where git cannot be asked."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


@dataclass(frozen=True)
class IgnoreRules:
    """The files met on the way down to a folder, innermost first, each with its own folder."""

    files: tuple[tuple[str, "GitIgnoreSpec"], ...] = ()

    def with_file(self, prefix: str, text: str) -> "IgnoreRules":
        from pathspec import GitIgnoreSpec

        def is_valid(line: str) -> bool:
            # Git passes over a malformed pattern; pathspec raises.
            try:
                GitIgnoreSpec.from_lines([line])
            except (ValueError, re.error):
                return False
            return True

        spec = GitIgnoreSpec.from_lines(filter(is_valid, text.splitlines()))
        return IgnoreRules(((prefix, spec), *self.files))

    def ignores(self, path: str) -> bool:
        """A folder's path ends in a slash."""
        for prefix, spec in self.files:
            if (verdict := spec.check_file(path.removeprefix(prefix)).include) is not None:
                return verdict
        return False
