"""The per-user cache, and the programs of the build's own environment."""

import fcntl
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

GUEST_VERSION = "3.15"
GUEST_TAG = "cp" + GUEST_VERSION.replace(".", "")
GUEST_PLATFORM = "wasi_0_0_0_wasm32"
EXTENSION_SUFFIX = f".cpython-{GUEST_VERSION.replace('.', '')}-wasm32-wasi.so"

#: Goes up when the layout or the compiler flags of cached entries change.
CACHE_REVISION = 1

PROGRAMS = Path(sys.executable).parent
PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-input")
UV = PROGRAMS / "uv"


class BuildError(Exception):
    """A failure that the author can act on, reported without a traceback."""


def report_progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def run_command(*command: str | Path, cwd: Path | None = None, environment: Mapping[str, str] | None = None) -> str:
    """Returns the standard output of `command`, or raises its standard error."""
    process = subprocess.run(
        command, cwd=cwd, env={**os.environ, **(environment or {})}, capture_output=True, text=True, errors="replace"
    )
    if process.returncode != 0:
        raise BuildError(process.stderr.strip() or f"{command[0]} exited with status {process.returncode}")
    return process.stdout


@contextmanager
def lock_path(path: Path) -> Iterator[None]:
    """Excludes the other builds that share the cache."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_name(f".{path.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextmanager
def create_once(directory: Path) -> Iterator[Path | None]:
    """Yields an empty directory that becomes `directory` if the block succeeds, or None if `directory` exists."""
    with lock_path(directory):
        if directory.exists():
            yield None
            return
        staging = directory.with_name(f".{directory.name}.staging")
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        yield staging
        staging.rename(directory)


class Toolchain:
    def __init__(self, toolchains: Path) -> None:
        self.toolchains = toolchains
        self.cache = toolchains / f"python-{GUEST_VERSION}-wasi-{CACHE_REVISION}"
        #: What `runtime.prepare_runtime` takes out of componentize-py.
        self.runtime = self.cache / "runtime"
        #: The wheels compiled here, usable elsewhere through `--find-links`.
        self.wheels = self.cache / "wheels"
        self.packages = self.cache / "packages"
        self.logs = self.cache / "logs"
