"""Commands about what has been committed, and about branches."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import stuart
from stuart.errors import Refused
from stuart.project.base import AnyPath, ProjectBase


class TeamCommands(ProjectBase):
    def check(self) -> stuart.CheckResult:
        """Whether the database is sound and the files equal it. Runs no project code."""
        from stuart.workspace.status import check

        with self._using(follow_git=False) as workspace:
            return check(workspace)

    def log(self, name: str = "", *, limit: int | None = None) -> stuart.LogResult:
        """The history of the project, or of a record across its renames."""
        from stuart.workspace.log import log

        if limit is not None and limit < 1:
            raise Refused(f"`limit` is {limit}. Give 1 or more.")
        with self._using() as workspace:
            return log(workspace, name, limit)

    def revert(self, id: str) -> stuart.CommitResult:
        """Undo a commit, through the gate."""
        from stuart.workspace.reverting import revert

        with self._using() as workspace:
            return revert(workspace, id).result()

    def forget(self, secret: str) -> stuart.ForgetResult:
        """Remove a secret from history, transcripts and the database's bytes, but not from git."""
        from stuart.workspace.forgetting import forget

        with self._using() as workspace:
            return forget(workspace, secret)

    def review(
        self, base: str | None = None, *, html: AnyPath | None = None
    ) -> stuart.ReviewResult:
        """Summarise this branch by record. With `html`, also write a page there."""
        from stuart.review import pages
        from stuart.review.summary import summarise

        with self._using() as workspace:
            review = summarise(workspace, base)
        if html:
            Path(html).write_text(pages.html(review), encoding="utf-8", errors="replace")
        markdown = pages.markdown(review)
        return replace(review, markdown=markdown, text=markdown)

    def stats(self, *, chart: AnyPath | None = None) -> stuart.StatsResult:
        """Measure the code at each commit. With `chart`, also draw an SVG there."""
        from stuart.review.stats import stats

        with self._using() as workspace:
            result = stats(workspace)
        if chart:
            from stuart.review import pages

            Path(chart).write_text(pages.chart(result.commits), encoding="utf-8")
        return result

    def merge(self) -> stuart.MergeResult:
        """Finish a git merge, rebase or cherry-pick that stopped on the database."""
        from stuart.team.finishing import finish

        with self._using() as workspace:
            return finish(workspace)

    @staticmethod
    def dump(database: AnyPath) -> str:
        """A database as text, for `git diff`."""
        from stuart.store.dump import as_text
        from stuart.store.store import Store

        return "".join(as_text(Store(Path(database))))
