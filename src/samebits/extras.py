"""Packages that only some users need, and so are installed as an extra."""

from importlib import import_module
from types import ModuleType

from samebits.errors import InputError


def extra(package: str, name: str) -> ModuleType:
    """Imports a package of the extra of that name."""
    try:
        return import_module(package)
    except ImportError as error:
        raise InputError(
            f"this needs the package {package}: install samebits with its `{name}` extra"
        ) from error
