"""Imports the project at build time, and restores its state as each sandbox starts."""

import importlib
import json
import os
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .. import _host, log
from .._agent import Agent, format_traceback
from . import BUILD_DIRECTORY, DATA_DIRECTORY, PROJECT_DIRECTORY, entropy, patches, preload, scheduler, warm_up
from .environment import Environment
from .import_hooks import patch_on_import
from .native_memory import ThreadLocals

_seed_default_generator = random.seed


@contextmanager
def capture_build_output() -> Iterator[None]:
    """componentize-py keeps 10 kB of output and then fails, so `warren build` reads these files instead."""
    streams: list[Any] = [sys.stdout, sys.stderr]
    with open(f"{BUILD_DIRECTORY}/output.txt", "w", encoding="utf-8", errors="replace") as output:
        # Log handlers keep the stream objects, so these stay the same.
        for stream in streams:
            stream.write = lambda text: (sys.__stderr__ if output.closed else output).write(text)  # type: ignore[union-attr]
        try:
            yield
        except BaseException as error:
            Path(BUILD_DIRECTORY, "error.txt").write_text(format_traceback(error), "utf-8", errors="replace")
            raise RuntimeError("the project's top-level code failed") from None
        finally:
            for stream in streams:
                del stream.write
                # A sandbox is dropped without the interpreter's shutdown, which would have flushed these.
                stream.reconfigure(encoding="utf-8", errors="replace", line_buffering=True, write_through=True)


def _import_agent() -> Agent:
    module = importlib.import_module("agent")
    agents = {value for value in vars(module).values() if isinstance(value, Agent)}
    if len(agents) != 1:
        raise ValueError(f"agent.py must make one warren.Agent at its top level, and it makes {len(agents)}")
    return agents.pop()


class Project:
    def __init__(self) -> None:
        settings = json.loads(Path(BUILD_DIRECTORY, "settings.json").read_text("utf-8"))
        sys.dont_write_bytecode = True
        sys.path[:] = [
            path for path in sys.path if path not in (DATA_DIRECTORY, BUILD_DIRECTORY) and os.path.isdir(path)
        ]
        os.chdir(PROJECT_DIRECTORY)
        for package in settings["unavailable"]:
            patches.unavailable.register_missing_extensions(package["modules"], package["reason"])
        self._temporary_directory = f"{BUILD_DIRECTORY}/tmp"
        os.mkdir(self._temporary_directory)
        patch_on_import("tempfile")(self._set_temporary_directory)
        entropy.start_tracking()
        self._thread_locals = ThreadLocals(settings["thread_locals"])

        self._environment = Environment(settings["placeholders"], settings["environment"], self._temporary_directory)
        with self._environment.record_access():
            self._agent = _import_agent()
            self.manifest = self._agent.manifest()
            preload.preload_project_imports()
        scheduler.finish_foreground_jobs()
        warm_up.run_warm_up(self._agent)
        preload.preload_library_imports()
        self._module_names = preload.list_project_modules()

    def _set_temporary_directory(self, tempfile: Any) -> None:
        tempfile.tempdir = self._temporary_directory

    def prepare_snapshot(self) -> None:
        self._temporary_directory = "/tmp"
        if "tempfile" in sys.modules:
            self._set_temporary_directory(sys.modules["tempfile"])
        entropy.stop_tracking()
        self._thread_locals.restore_initial_values()
        self._environment.prepare_snapshot()
        # componentize-py calls this as each sandbox starts.
        random.seed = self._start_sandbox  # type: ignore[assignment]

    def _start_sandbox(self) -> None:
        random.seed = _seed_default_generator
        self._environment.apply_operator_variables()
        entropy.reseed_generators()

    def load_agent(self) -> Agent:
        """The agent of this turn. Called once in a sandbox, where an exception fails the task."""
        entropy.run_fork_hooks()
        if not self._environment.is_stale():
            return self._agent
        names = ", ".join(self._environment.list_changed_names())
        log.warn(f"running the project's top-level code again, since it was built with another value of {names}")
        host = _host.current
        # As at build time, so that top-level code has no side effect that it lacked then.
        _host.current = _host.NO_HOST
        try:
            for name in self._module_names:
                del sys.modules[name]
            agent = _import_agent()
        finally:
            _host.current = host
        self._environment.apply_operator_variables()
        return agent
