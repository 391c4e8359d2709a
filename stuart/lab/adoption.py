"""A real project in a temporary folder, with the environment that `stuart adopt` would build."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from stuart.events import Emit, ignore
from stuart.execution.environment.builds import Build, Builds
from stuart.execution.worktree import remove
from stuart.lab.checkouts import check_out
from stuart.lab.isolation import for_a_real_project, hide_from_sandbox
from stuart.layout import Layout
from stuart.records.model import File
from stuart.records.tree import Tree
from stuart.settings import Settings
from stuart.sync.importing import import_folder
from stuart.sync.setup import init
from stuart.workspace.conventions import conventions
from stuart.workspace.workspace import Workspace


class TemporaryProject:
    """`origin` is the user's repository, whose settings apply and whose files are hidden."""

    def __init__(
        self, root: Path, settings: Settings, origin: Path | None, hidden: Sequence[Path]
    ) -> None:
        self.root, self._origin = root, origin
        self._hidden = [*hidden, *filter(None, [origin])]
        self._runs_settings = self.settings = settings

    def adopt(self, files: Iterable[File], tag: str = "", packages: Sequence[str] = ()) -> Tree:
        """Start again from these files. An earlier environment serves if it still fits."""
        tree = self.start_from(files, tag)
        wanted = (*self.settings.packages, *packages)
        self.settings = self.settings.model_copy(update={"packages": wanted})
        self.install(tree)
        return tree

    def start_from(self, files: Iterable[File], tag: str = "") -> Tree:
        if self.root.exists():
            remove(self.root)
        check_out(self.root, files, tag)
        workspace = Workspace(init(self.root, in_place=True))
        workspace.settings = self._runs_settings
        import_folder(workspace)
        implied = {key: value for key, value, _ in conventions(workspace)}
        self.settings = for_a_real_project(self._runs_settings, self._origin, implied)
        return workspace.committed

    def install(self, tree: Tree) -> Build:
        """Never on the user's own environment, which leads back to their repository."""
        with self.opened() as workspace:
            environments = workspace.executor.staging.environments
            return environments.fitting(tree) or environments.builder.build(
                tree, None, None, online=True
            )

    @contextmanager
    def opened(self, emit: Emit = ignore) -> Iterator[Workspace]:
        workspace = Workspace(Layout.at(self.root), emit)
        workspace.settings = self.settings
        hide_from_sandbox(workspace.executor, self._hidden)
        try:
            yield workspace
        finally:
            workspace.close()

    @contextmanager
    def opened_for_hidden_tests(self) -> Iterator[Workspace]:
        """The work folder goes afterwards, with all that the tests left in it."""
        with self.opened() as workspace:
            work = workspace.executor.host_root.parent
            try:
                yield workspace
            finally:
                workspace.close()
                remove(work)

    @contextmanager
    def vacated(self) -> Iterator[Path]:
        """Lend out the root's path, empty. The environment imports the project from there."""
        with TemporaryDirectory(prefix="stuart-eval-") as elsewhere:
            kept = self.root.rename(Path(elsewhere, "project"))
            try:
                yield self.root
            finally:
                with suppress(FileNotFoundError):
                    remove(self.root)
                self.root.parent.mkdir(exist_ok=True)
                kept.rename(self.root)


@contextmanager
def temporary_project(
    settings: Settings, origin: Path | None, hidden: Sequence[Path]
) -> Iterator[TemporaryProject]:
    """Its environments leave the user's cache folder with it."""
    with TemporaryDirectory(prefix="stuart-eval-", ignore_cleanup_errors=True) as folder:
        root = Path(folder).resolve() / "project"
        try:
            yield TemporaryProject(root, settings, origin, hidden)
        finally:
            with suppress(FileNotFoundError):
                remove(Builds(Layout(root)).folder)
