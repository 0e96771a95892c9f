"""Imports at build time what a turn would import, since every sandbox would otherwise repeat that work."""

import ast
import contextlib
import importlib
import importlib.util
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from . import PROJECT_DIRECTORY

#: What the standard library imports on first use, and a turn often needs.
_LAZY_MODULES = ("_strptime", "_suggestions", "unicodedata", "tokenize", "encodings.ascii", "encodings.latin_1")
#: The same, for a plugin that has the first module.
_LAZY_DEPENDENCIES = {
    "anyio": ("anyio._backends._asyncio",),
    "asyncio": ("concurrent.futures.thread",),
    "socket": ("encodings.idna",),
    "httpx": ("netrc",),
    "requests": ("netrc",),
    "aiohttp": ("warren._sandbox.socket_transport",),
}


def list_project_modules() -> list[str]:
    names = (name for name, module in list(sys.modules.items()) if isinstance(module, ModuleType))
    # `vars`, since some modules compute any attribute that they lack.
    return [name for name in names if str(vars(sys.modules[name]).get("__file__")).startswith(f"{PROJECT_DIRECTORY}/")]


def preload_project_imports() -> None:
    """The imports in the project's own functions. Those of libraries are mostly for features that it never uses."""
    visited: set[str] = set()
    while names := set(list_project_modules()) - visited:
        visited |= names
        for module in [sys.modules[name] for name in sorted(names)]:
            if str(module.__file__).endswith(".py"):
                for name in _list_lazy_imports(module):
                    _try_import(name)


def preload_library_imports() -> None:
    for name in _LAZY_MODULES:
        _try_import(name)
    for library, dependencies in _LAZY_DEPENDENCIES.items():
        for name in dependencies if library in sys.modules else ():
            _try_import(name)


def _list_lazy_imports(module: ModuleType) -> Iterator[str]:
    tree = ast.parse(Path(str(module.__file__)).read_bytes())
    for function in ast.walk(tree):
        if isinstance(function, ast.AsyncFunctionDef):
            yield "asyncio"
        for node in ast.walk(function) if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef) else ():
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and (module.__package__ or not node.level):
                parent = importlib.util.resolve_name("." * node.level + (node.module or ""), module.__package__)
                yield from (parent, *(f"{parent}.{alias.name}" for alias in node.names))


def _try_import(name: str) -> None:
    # An import that fails now fails again where it is written, and the code there may expect that.
    with contextlib.suppress(Exception, SystemExit):
        importlib.import_module(name)
