"""A turn's environment variables, and whether the project's top-level code saw others at build time."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from . import PROJECT_DIRECTORY

#: `Path.home` and `getpass.getuser` need these, since there is no user database.
_USER_VARIABLES = {"HOME": "/tmp", "USER": "nobody"}


def _is_project_importing() -> bool:
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return frame is not None and frame.f_code.co_filename.startswith(f"{PROJECT_DIRECTORY}/")


class Environment:
    """The layers, from the lowest: the placeholders, what top-level code assigned, and the operator's `env`."""

    def __init__(self, placeholders: dict[str, str], build_variables: dict[str, str], build_home: str) -> None:
        self._environ = os.environ
        self._placeholders = _USER_VARIABLES | placeholders
        self._build_variables = _USER_VARIABLES | build_variables
        self._assigned_names: set[str] = set()
        self._read_names: set[str] = set()
        self._was_listed = False
        #: componentize-py empties `os.environ` after the top level has run, and fills it as a sandbox starts.
        self._operator_variables: dict[str, str] = {}
        self._is_stale_by_default = False
        os.environ.clear()
        os.environ.update(self._build_variables)
        # Libraries create cache directories there while they are imported, and a build has no `/tmp`.
        os.environ["HOME"] = build_variables.get("HOME", build_home)

    @contextmanager
    def record_access(self) -> Iterator[None]:
        environment = self
        base: Any = type(os.environ)

        class RecordingEnviron(base):  # type: ignore[misc]
            def __getitem__(self, name: str) -> Any:
                if _is_project_importing():
                    environment._read_names.add(name)
                return super().__getitem__(name)

            def __iter__(self) -> Any:
                # urllib lists the variables for every HTTP client, to find those of proxies, which have no effect.
                if _is_project_importing() and "proxies" not in sys._getframe(1).f_code.co_name:
                    environment._was_listed = True
                return super().__iter__()

            def __setitem__(self, name: str, value: str) -> None:
                environment._assigned_names.add(name)
                super().__setitem__(name, value)

        os.environ.__class__ = RecordingEnviron
        try:
            yield
        finally:
            os.environ.__class__ = base

    def prepare_snapshot(self) -> None:
        """The project's own `env` applies to the build alone."""
        for name in self._build_variables.keys() - self._assigned_names:
            os.environ.pop(name, None)
            if name in self._placeholders:
                os.environ[name] = self._placeholders[name]
        self._is_stale_by_default = bool(self.list_changed_names())
        os.environ = self._operator_variables  # type: ignore[assignment]  # noqa: B003

    def apply_operator_variables(self) -> None:
        os.environ = self._environ  # noqa: B003
        if self._operator_variables:
            self._environ.update(self._operator_variables)

    def is_stale(self) -> bool:
        return bool(self.list_changed_names()) if self._operator_variables else self._is_stale_by_default

    def list_changed_names(self) -> list[str]:
        """The variables that top-level code read with a value other than this turn's."""
        current = self._placeholders | self._operator_variables
        names = current.keys() | self._build_variables.keys() if self._was_listed else self._read_names
        return sorted(name for name in names if current.get(name) != self._build_variables.get(name))
