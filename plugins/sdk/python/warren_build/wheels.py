"""Wheels for WASI: finding a prebuilt one, compiling one from an sdist, and unpacking."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

from wheel.wheelfile import WheelFile

from .compilers import COMPILER_STARTED, MISSING_CARGO, RETRY_MARKER, create_cross_environment
from .resolver import NoSourceError, Package, Resolver
from .toolchain import (
    EXTENSION_SUFFIX,
    GUEST_PLATFORM,
    GUEST_TAG,
    GUEST_VERSION,
    PIP,
    BuildError,
    Toolchain,
    report_progress,
    run_command,
)
from .wasm import WASM_MAGIC

_WASI_TAG = f"{GUEST_TAG}-{GUEST_TAG}-{GUEST_PLATFORM}"
_EXTENSION_MODULE = re.compile(r"(?P<module>(.*/)?\w+)(\.cpython-[\w-]+|\.abi3[\w-]*)?\.(so|pyd)")
#: How often progress is shown on a terminal, and in a log.
_PROGRESS_INTERVAL = 0.5 if sys.stderr.isatty() else 30


class CompileError(BuildError):
    #: Whether a compiler rejected the source. Other failures, such as a missing compiler, are tried again.
    is_permanent = False


def get_extension_module(path: str) -> str | None:
    """The path of an extension module without its suffixes, or None for any other file."""
    match = _EXTENSION_MODULE.fullmatch(path)
    return match and match["module"]


def get_failure_log(toolchain: Toolchain, package: Package) -> Path:
    """While this file exists, the package is not compiled again."""
    return toolchain.logs / f"{package.name}-{package.version}.failed.log"


def download_wasi_wheel(toolchain: Toolchain, resolver: Resolver, package: Package, directory: Path) -> Path | None:
    """From the project's indexes and directories, or from those compiled earlier."""
    with resolver.write_requirements([package.requirement]) as requirements:
        try:
            run_command(
                *(*PIP, "download", "--no-deps", "--only-binary", ":all:", "--ignore-requires-python"),
                *("--platform", GUEST_PLATFORM, "--python-version", GUEST_VERSION, "--implementation", "cp"),
                *("--find-links", toolchain.wheels, "--requirement", requirements, "--dest", directory),
                cwd=resolver.project,
            )
        except BuildError:
            return None
    return next(directory.glob("*.whl"), None)


def compile_wheel(toolchain: Toolchain, resolver: Resolver, package: Package, output_directory: Path) -> Path:
    """Runs the package's own build backend, with compilers that target WASI."""
    failure_log = get_failure_log(toolchain, package)
    if package.version and failure_log.exists():
        raise _create_error(failure_log, is_permanent=True)
    toolchain.logs.mkdir(exist_ok=True)
    log = toolchain.logs / f"{package.name}-{package.version or 'local'}.log"
    try:
        source = resolver.locate_source(package)
    except BuildError as error:
        log.write_text(f"error: {error}\n")
        is_permanent = isinstance(error, NoSourceError)
        raise _create_error(log.replace(failure_log) if is_permanent else log, is_permanent) from None
    with tempfile.TemporaryDirectory() as name, resolver.write_requirements([source]) as requirements:
        temporary_directory = Path(name)
        command = [*PIP, "wheel", "--verbose", "--no-deps", "--no-cache-dir", "--ignore-requires-python"]
        command += ["--use-pep517", "--requirement", str(requirements), "--wheel-dir", name]
        environment = {**os.environ, **create_cross_environment(toolchain, temporary_directory)}
        if _run_with_progress(f"Compiling {package} for WASI", command, resolver.project, environment, log):
            try:
                return _retag_wheel(next(temporary_directory.glob("*.whl")), output_directory)
            except BuildError as error:
                (temporary_directory / COMPILER_STARTED).touch()
                log.write_text(f"error: {error}\n")
        is_permanent = package.version is not None and (temporary_directory / COMPILER_STARTED).exists()
        raise _create_error(log.replace(failure_log) if is_permanent else log, is_permanent)


def unpack_wheel(wheel: Path, directory: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        for entry in archive.infolist():
            entry.filename = re.sub(r"^[^/]+\.data/(purelib|platlib)/(?=.)", "", entry.filename)
            archive.extract(entry, directory)


def _run_with_progress(title: str, command: list[str], cwd: Path, environment: dict[str, str], log: Path) -> bool:
    is_terminal = sys.stderr.isatty()
    report_progress(f"{title}; later builds reuse the result")
    started = time.monotonic()
    with (
        log.open("wb") as output,
        subprocess.Popen(command, cwd=cwd, env=environment, stdout=output, stderr=subprocess.STDOUT) as process,
    ):
        while True:
            try:
                status = process.wait(_PROGRESS_INTERVAL)
                break
            except subprocess.TimeoutExpired:
                last_line = log.read_bytes()[-500:].decode(errors="replace").strip().rpartition("\n")[2].strip()
                line = "".join(filter(str.isprintable, f"  {time.monotonic() - started:3.0f} s  {last_line:.68}"))
                print(f"\r\x1b[K{line}" if is_terminal else f"{line}\n", end="", file=sys.stderr, flush=True)
    if is_terminal:
        print("\r\x1b[K", end="", file=sys.stderr)
    return status == 0


def _create_error(log: Path, is_permanent: bool) -> CompileError:
    output = log.read_text(errors="replace").rpartition(RETRY_MARKER)[2]
    causes = re.findall(r"(?im)^.*\berror\b[:\[].*$", output)
    # maturin looks for Cargo itself, before it calls the wrapper.
    if "cargo" in output.lower() and not shutil.which("cargo"):
        causes = [MISSING_CARGO]
    cause = next((line.strip() for line in causes if "subprocess-exited-with-error" not in line), "the build failed")
    error = CompileError(f"{cause:.200}\n  log: {log}" + (" (delete it to compile again)" if is_permanent else ""))
    error.is_permanent = is_permanent
    return error


def _retag_wheel(wheel: Path, output_directory: Path) -> Path:
    """The backend names the wheel and its extension modules for the build machine."""
    with zipfile.ZipFile(wheel) as archive:
        files = {name: archive.read(name) for name in archive.namelist() if not name.endswith("/")}
    modules = {name: module for name in files if (module := get_extension_module(name))}
    if native := [name for name in modules if not files[name].startswith(WASM_MAGIC)]:
        raise BuildError(f"the package's build made {native[0]} for this machine, not for WebAssembly")
    name, version = wheel.name.split("-")[:2]
    output_directory.mkdir(exist_ok=True)
    retagged = wheel.with_name("retagged") / f"{name}-{version}-{_WASI_TAG}.whl"
    retagged.parent.mkdir()
    with WheelFile(retagged, "w") as output:
        for path, content in files.items():
            if path.endswith(".dist-info/WHEEL"):
                content = re.sub(rb"(Tag: .*\n)+", f"Tag: {_WASI_TAG}\n".encode(), content)
            if not path.endswith(".dist-info/RECORD"):
                output.writestr(modules[path] + EXTENSION_SUFFIX if path in modules else path, content)
    # Another build may be reading the directory.
    partial = output_directory / f".{retagged.name}.partial"
    partial.write_bytes(retagged.read_bytes())
    return partial.replace(output_directory / retagged.name)
