"""Importing a large library while other threads are at work."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from threading import RLock, get_ident
from types import ModuleType
from typing import Any

LIBRARIES_LOCK = RLock()
"""Held to load shared libraries or to walk through the loaded ones: both at once can deadlock."""


@contextmanager
def unseen_until_imported(name: str) -> Iterator[None]:
    """While the block imports this package, other threads that look into it wait for the end.

    A package is in `sys.modules` from its first line on. scipy takes torch from there, to ask
    whether an array is a tensor, and fails on the half that it finds.
    """
    finder = _Finder(name)
    with LIBRARIES_LOCK:
        sys.meta_path.insert(0, finder)
        try:
            yield
        finally:
            sys.meta_path.remove(finder)


class _Finder(MetaPathFinder):
    def __init__(self, name: str) -> None:
        self._name = name

    def find_spec(self, name: str, path: Any, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == self._name else None
        if spec and spec.loader:
            vars(spec.loader)["create_module"] = _waiting_module
        return spec


def _waiting_module(spec: ModuleSpec) -> ModuleType:
    module, importer = ModuleType(spec.name), get_ident()

    def missing(attribute: str) -> Any:
        # An import waits for another thread's import of the same module.
        if get_ident() != importer and attribute in vars(import_module(spec.name)):
            return vars(module)[attribute]
        raise AttributeError(f"module {spec.name!r} has no attribute {attribute!r}")

    vars(module)["__getattr__"] = missing
    return module
