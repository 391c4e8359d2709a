"""Names that a framework finds for itself, so that no code shows what depends on them."""

import ast
import re
from collections.abc import Iterator

from stuart.analysis.names import inspecting_decorators
from stuart.edit.subject import Subject, definitions_of
from stuart.records.kinds import last_name
from stuart.records.model import Module

_FOUND_MODULES = re.compile(
    r"(^|/)(__main__|conftest|setup|noxfile|manage|wsgi|asgi|gunicorn\.conf|sitecustomize)\.py$"
    r"|/(templatetags|management/commands|migrations|versions)/[^/]+$"
)
_FOUND_IN_DJANGO = re.compile(r"(^|/)(models|admin|apps|tasks|tests)\.py$")
_SETTINGS = re.compile(r"(^|/)(settings|conf|config)(\.py$|/)")
_FOUND_NAMES = re.compile(
    r"urlpatterns|app_name|application|register|handler\d{3}|Command|Migration|pytest_\w+"
    r"|pytestmark|collect_ignore\w*|upgrade|downgrade|(down_)?revision"
)
_STORED_BASES = {"Model", "SQLModel", "AbstractUser", "AbstractBaseUser", "Document"}


def module_cautions(module: Module) -> Iterator[str]:
    """Why a module's own name may matter."""
    is_django = "django" in module.text and _FOUND_IN_DJANGO.search(module.path)
    if is_django or _FOUND_MODULES.search(module.path):
        yield "A framework or a command may find this module by its name"


def definition_cautions(module: Module, subject: Subject, is_move: bool) -> Iterator[str]:
    """Why a definition's name, or its module if it moves, may matter."""
    word, is_global = subject.word, not subject.owner
    if is_global and (
        _FOUND_NAMES.fullmatch(word) or word.isupper() and _SETTINGS.search(module.path)
    ):
        yield f"A framework may look for {word} in this module"
    for node in definitions_of(module, subject.qualname).values():
        for decorator in inspecting_decorators(node):
            if is_move:
                yield f"@{decorator} may register it only once its new module is imported"
            else:
                yield f"@{decorator} may register it under its name"
    holder = subject.owner if subject.is_part else subject.qualname
    for node in definitions_of(module, holder).values():
        bases = map(last_name, node.bases) if isinstance(node, ast.ClassDef) else ()
        if _STORED_BASES.intersection(bases):
            yield "A table, a column or a migration may be named after it"
