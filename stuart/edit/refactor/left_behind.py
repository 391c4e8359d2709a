"""Find what names a removed definition or module where the index does not look."""

from stuart.edit.refactor.mention_finder import mentions
from stuart.edit.refactor.mentions import StringMention, word_pattern
from stuart.edit.refactor.notebooks import notebooks_with
from stuart.edit.refactor.prose import example_imports
from stuart.edit.refactor.python_paths import TextSpan
from stuart.edit.refactor.refactoring import Refactoring
from stuart.records.model import Module


class LeftBehind(Refactoring):
    """Changes nothing. It warns of entry points, settings, documents, templates and notebooks."""

    def run(self) -> None:
        super().run()
        for notebook in notebooks_with(self.tree, self.word):
            for cell in notebook.cells:
                if word_pattern(self.word).search(cell.source):
                    self.warn_of(self._cause, f"{notebook.file.path} (cell {cell.number})")

    @property
    def _cause(self) -> str:
        return f"{self.word} is still named outside the code"

    def _in_module(self, module: Module) -> None:
        self.check_imports(module.path)
        if module.path.endswith("setup.py"):
            for mention in mentions(module, self.word):
                if isinstance(mention, StringMention):
                    self.in_string(module, mention)

    def _in_prose(self, span: TextSpan) -> None:
        imports = example_imports(span.text)
        for place in self.occurrences_in(span):
            owner = place.origin or place.owner or place.current_module
            dotted = f"{owner}.{self.word}" if owner else self.word
            found = self.spelled(span.file, dotted, imports)
            is_path = owner or place.path_end > place.end
            if is_path and found and found.name == self.target.name:
                self.warn_at(self._cause, span.file, place.start)
