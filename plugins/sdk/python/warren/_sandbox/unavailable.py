"""Stubs for the modules that cannot exist here, so that a library that imports one and never calls it still loads.

An import inside `try: ... except ImportError` fails as usual, since the importer then has a fallback.
"""

import ast
import sys
from abc import ABCMeta
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, NoReturn

from . import PACKAGES_DIRECTORY, PROJECT_DIRECTORY
from .import_hooks import wrap_execution

#: A chain of method calls makes a longer name with each.
_MAX_NAME_LENGTH = 100

#: Those that portable code imports without a guard, and the extension module that each lacks.
_STANDARD_MODULES = {
    **{"bz2": "_bz2", "compression.bz2": "_bz2", "lzma": "_lzma", "compression.lzma": "_lzma", "ctypes": "_ctypes"},
    **{name: name for name in ("fcntl", "grp", "mmap", "pwd", "resource", "termios", "_multiprocessing")},
}

#: Why each missing extension module is missing.
_missing_extensions = {
    extension: f"Python's {name} module needs an operating system, which a sandbox lacks"
    for name, extension in _STANDARD_MODULES.items()
    if "." not in name
}
#: The same, by the name of the package that may fail to import without it.
_affected_packages = {name: _missing_extensions[extension] for name, extension in _STANDARD_MODULES.items()}


class UnavailableError(ImportError):
    """Code used a module whose native part is not in the plugin."""


def register_missing_extensions(modules: Sequence[str], reason: str) -> None:
    for module in modules:
        _missing_extensions[module] = reason
        # The first regular package, since a namespace such as `google` is shared with others.
        names = [".".join(module.split(".")[: count + 1]) for count in range(module.count(".") + 1)]
        is_regular = (Path(PACKAGES_DIRECTORY, *name.split("."), "__init__.py").exists() for name in names)
        package = next((name for name, regular in zip(names, is_regular, strict=True) if regular), module)
        _affected_packages[package] = reason


def _list_frames() -> Iterator[FrameType]:
    """From the innermost, without those of the import system."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if not frame.f_globals.get("__name__", "").startswith(("importlib", "_frozen_importlib", "warren._sandbox")):
            yield frame
        frame = frame.f_back


def _is_library_importing() -> bool:
    module_frame = next((frame for frame in _list_frames() if frame.f_code.co_name == "<module>"), None)
    return module_frame is not None and not module_frame.f_code.co_filename.startswith(f"{PROJECT_DIRECTORY}/")


def _catches_import_error(frame: FrameType) -> bool:
    path = Path(frame.f_code.co_filename)
    if not frame.f_code.co_exceptiontable:
        return False
    if not path.is_file():
        # The standard library's source is not in the plugin.
        return "ImportError" in frame.f_code.co_names
    for node in ast.walk(ast.parse(path.read_bytes())):
        if not isinstance(node, ast.Try | ast.With):
            continue
        if not node.body[0].lineno <= frame.f_lineno <= (node.body[-1].end_lineno or 0):
            continue
        if isinstance(node, ast.With):
            caught = [ast.unparse(item) for item in node.items if "suppress" in ast.unparse(item)]
        else:
            handlers = [handler for handler in node.handlers if not isinstance(handler.body[-1], ast.Raise)]
            caught = [ast.unparse(handler.type) if handler.type else "Exception" for handler in handlers]
        if any(name in text for text in caught for name in ("ImportError", "ModuleNotFoundError", "Exception")):
            return True
    return False


def _needs_stub(package: str) -> bool:
    """Whether the failure of the import in progress leaves `package`, and would stop the code that started it."""
    frames = _list_frames()
    importer = next(frames)
    if f"{importer.f_globals.get('__name__')}.".startswith(f"{package}."):
        return False
    for frame in (importer, *frames):
        if _catches_import_error(frame):
            return False
        # A function's callers catch errors for reasons of their own.
        if frame.f_code.co_name != "<module>":
            break
    return True


class _Stub(ABCMeta):
    """Any attribute of a missing module. As a class, it can be subclassed, and used in annotations and `isinstance`."""

    _reason: str

    def _raise_error(cls, *arguments: object) -> NoReturn:
        raise UnavailableError(f"{cls.__name__} cannot be used: {cls._reason}")

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return _create_stub(f"{cls.__name__}.{name}"[:_MAX_NAME_LENGTH], cls._reason)

    def __call__(cls, *arguments: object, **keywords: object) -> Any:
        # A library builds constants while it is imported. Using one of them raises in turn.
        return cls if _is_library_importing() else cls._raise_error()

    def __getitem__(cls, operand: object) -> Any:
        return cls()

    __add__ = __radd__ = __sub__ = __mul__ = __rmul__ = __and__ = __lshift__ = __getitem__

    def __bool__(cls) -> bool:
        return bool(cls() is cls)

    __iter__ = __int__ = __float__ = __len__ = _raise_error


def _create_stub(name: str, reason: str) -> _Stub:
    # It may appear in an `except` clause, which takes only exception classes.
    return _Stub(name, (Exception,), {"_reason": reason})


def _fill_module(module: ModuleType, reason: str) -> None:
    def get_attribute(name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return vars(module).setdefault(name, _create_stub(f"{module.__name__}.{name}", reason))

    for name in [name for name in vars(module) if not name.startswith("__") or name == "__all__"]:
        delattr(module, name)
    vars(module)["__getattr__"] = get_attribute


class _MissingExtensionLoader:
    def __init__(self, package: str) -> None:
        self._package = package

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        reason = _affected_packages[self._package]
        if not _needs_stub(self._package):
            raise ModuleNotFoundError(f"No module named {module.__name__!r}: {reason}", name=module.__name__)
        _fill_module(module, reason)


class _UnavailableFinder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        package = name
        while package and package not in _affected_packages:
            package = package.rpartition(".")[0]
        if not package:
            return None
        spec = PathFinder.find_spec(name, path, target)
        if name in _missing_extensions and not (spec and spec.loader):
            # `importlib.util.find_spec` is how some libraries detect a feature.
            is_probe = sys._getframe(2).f_globals.get("__name__") == "importlib.util"
            return None if is_probe else ModuleSpec(name, _MissingExtensionLoader(package))  # type: ignore[arg-type]

        def execute_or_fill(module: ModuleType, execute: Callable[[ModuleType], None]) -> None:
            try:
                execute(module)
            except Exception:
                if not _needs_stub(package):
                    raise
                _fill_module(module, _affected_packages[package])

        if spec and spec.loader:
            wrap_execution(spec, execute_or_fill)
        return spec


sys.meta_path.insert(0, _UnavailableFinder)
