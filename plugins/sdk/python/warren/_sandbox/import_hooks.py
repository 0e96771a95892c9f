"""Patches a module right after it is imported, so that a plugin pays only for the libraries that it uses."""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any, TypeAlias

Patch: TypeAlias = Callable[[Any], object]

_patches: dict[str, Patch] = {}


def patch_on_import(name: str) -> Callable[[Patch], Patch]:
    def register(patch: Patch) -> Patch:
        if name in sys.modules:
            patch(sys.modules[name])
        else:
            _patches[name] = patch
        return patch

    return register


def wrap_execution(spec: ModuleSpec, wrapper: Callable[[ModuleType, Callable[[ModuleType], None]], None]) -> None:
    """Has `wrapper` execute the module of `spec`, given the function that would. A file's loader serves it alone."""
    loader: Any = spec.loader
    execute = loader.exec_module
    loader.exec_module = lambda module: wrapper(module, execute)


class _PatchFinder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name in _patches else None
        if spec and spec.loader:

            def execute_and_patch(module: ModuleType, execute: Callable[[ModuleType], None]) -> None:
                execute(module)
                _patches[name](module)

            wrap_execution(spec, execute_and_patch)
        return spec


sys.meta_path.insert(0, _PatchFinder)
