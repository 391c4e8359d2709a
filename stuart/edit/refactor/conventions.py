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
_MODEL_BASES = {"Model", "SQLModel", "AbstractUser", "AbstractBaseUser", "Document"}


def module_cautions(module: Module) -> Iterator[str]:
    """Why a module's own name may matter."""
    is_django = "django" in module.text and _FOUND_IN_DJANGO.search(module.path)
    if is_django or _FOUND_MODULES.search(module.path):
        yield "A framework or a command may find this module by its name"


def is_found_by_name(module: Module, word: str) -> bool:
    """Whether a framework may look for a top-level name in this very module."""
    return bool(_FOUND_NAMES.fullmatch(word)) or _is_setting(module, word)


def _is_setting(module: Module, word: str) -> bool:
    return word.isupper() and bool(_SETTINGS.search(module.path))


def registering_decorators(module: Module, qualname: str) -> list[str]:
    nodes = definitions_of(module, qualname).values()
    return [decorator for node in nodes for decorator in inspecting_decorators(node)]


def is_database_model(module: Module, qualname: str) -> bool:
    nodes = definitions_of(module, qualname).values()
    bases = (base for node in nodes if isinstance(node, ast.ClassDef) for base in node.bases)
    return not _MODEL_BASES.isdisjoint(map(last_name, bases))


def rename_cautions(module: Module, subject: Subject) -> Iterator[str]:
    """Why a definition's own name may matter."""
    if not subject.owner and is_found_by_name(module, subject.word):
        yield f"A framework may look for {subject.word} in this module"
    for decorator in registering_decorators(module, subject.qualname):
        yield f"@{decorator} may register it under its name"
    if is_database_model(module, subject.owner if subject.is_part else subject.qualname):
        yield "A table, a column or a migration may be named after it"


def derived_spelling(module: Module, subject: Subject) -> re.Pattern[str] | None:
    """How code reaches a setting, a model, its field or a command through Django, not by name."""
    word = re.escape(subject.word)
    if subject.target.record is None:
        is_command = "/management/commands/" in module.path
        pattern = (
            rf"""(manage\.py|django-admin|call_command\()["', ]+{word}\b""" if is_command else ""
        )
    elif subject.is_part and is_database_model(module, subject.owner):
        pattern = rf"""(\b|__){word}(_id)?(__\w+)?=(?!=)|["']-?(\w+__)?{word}(__\w+)?["']"""
        pattern += rf"|\b{word}_id\b|\bget_{word}_display\b"
    elif not subject.owner and is_database_model(module, subject.word):
        pattern = rf"""(\b|__){word.lower()}(_set\b|__\w)|["']({word.lower()}|(\w+\.)?{word})["']"""
    else:
        is_setting = not subject.owner and _is_setting(module, subject.word)
        pattern = rf"""(settings\.|["']){word}\b|\b{word}=(?!=)""" if is_setting else ""
    return re.compile(pattern) if pattern else None
