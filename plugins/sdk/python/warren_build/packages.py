"""One package in the form that a build links: its files with bytecode, its extension modules and its archive."""

import json
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .archive import write_archive
from .resolver import Package, Resolver
from .runtime import run_guest_job
from .toolchain import EXTENSION_SUFFIX, GUEST_VERSION, BuildError, Toolchain, lock_path
from .wasm import WASM_MAGIC
from .wheels import CompileError, compile_wheel, download_wasi_wheel, get_extension_module, unpack_wheel

_COMPRESSION_LEVEL = 6


@dataclass
class PreparedPackage:
    package: Package
    #: Holds `files`, `extensions`, `missing.json` and, once it is complete, `files.tar.zst`.
    directory: Path
    #: Where the complete directory is kept between builds, unless the package is a path or a URL.
    cache_directory: Path | None = None
    #: Why its extension modules are missing.
    error: CompileError | None = None

    @property
    def archive(self) -> Path:
        return self.directory / "files.tar.zst"

    def list_missing_modules(self) -> list[str]:
        """The extension modules that exist only as machine code."""
        modules: list[str] = json.loads((self.directory / "missing.json").read_text())
        return modules


class PackageInstaller:
    def __init__(self, toolchain: Toolchain, resolver: Resolver, staging: Path) -> None:
        self._toolchain = toolchain
        self._resolver = resolver
        self._staging = staging

    def install_pure_package(self, package: Package) -> PreparedPackage | None:
        """From the cache or from a pure wheel; None if it has neither."""
        prepared = self._create_entry(package, "")
        if prepared.archive.exists():
            return prepared
        with suppress(BuildError):
            # No native wheel matches this platform and the guest's version.
            self._install_wheel(prepared, "--python-version", GUEST_VERSION, "--python-platform", "wasm32-pyodide2024")
            if package.version and not _separate_extensions(prepared.directory):
                return prepared
        shutil.rmtree(prepared.directory, ignore_errors=True)
        return None

    def install_native_package(self, package: Package) -> PreparedPackage:
        """From a WASI wheel, which is compiled if there is none. Failing that, without its extension modules."""
        prepared = self._create_entry(package, "")
        with lock_path(self._toolchain.wheels / package.name), tempfile.TemporaryDirectory() as name:
            temporary_directory = Path(name)
            try:
                wheel = (package.version or ".whl" in package.requirement) and download_wasi_wheel(
                    self._toolchain, self._resolver, package, temporary_directory
                )
                output_directory = self._toolchain.wheels if package.version else temporary_directory
                wheel = wheel or compile_wheel(self._toolchain, self._resolver, package, output_directory)
            except CompileError as error:
                return self._install_without_extensions(package, error)
            unpack_wheel(wheel, prepared.directory / "files")
        _separate_extensions(prepared.directory)
        return prepared

    def complete_packages(self, packages: Sequence[PreparedPackage]) -> None:
        """Adds bytecode and an archive to each new package, and moves it to the cache."""
        incomplete = [prepared for prepared in packages if not prepared.archive.exists()]
        if incomplete:
            run_guest_job(self._staging, [f"{prepared.directory.name}/files" for prepared in incomplete])
        for prepared in incomplete:
            write_archive(prepared.archive, {"2": prepared.directory / "files"}, _COMPRESSION_LEVEL)
            if prepared.cache_directory:
                with lock_path(prepared.cache_directory):
                    if not prepared.cache_directory.exists():
                        prepared.directory.rename(prepared.cache_directory)
                prepared.directory = prepared.cache_directory

    def _create_entry(self, package: Package, suffix: str) -> PreparedPackage:
        name = f"{package.name}-{package.version}{suffix}"
        cache_directory = self._toolchain.packages / name if package.version else None
        if cache_directory and cache_directory.exists():
            return PreparedPackage(package, cache_directory, cache_directory)
        return PreparedPackage(package, self._staging / name, cache_directory)

    def _install_without_extensions(self, package: Package, error: CompileError) -> PreparedPackage:
        """The Python files of a native wheel, which often has a fallback, or parts that need no extension."""
        prepared = self._create_entry(package, "-without-extensions")
        prepared.error = error
        if prepared.archive.exists():
            return prepared
        # A release that predates the guest's version has wheels only for that of the build machine.
        for options in (("--python-version", GUEST_VERSION), ()):
            with suppress(BuildError):
                self._install_wheel(prepared, *options)
                break
        else:
            prepared.cache_directory = None
            (prepared.directory / "files").mkdir(parents=True, exist_ok=True)
        _separate_extensions(prepared.directory)
        return prepared

    def _install_wheel(self, prepared: PreparedPackage, *options: str) -> None:
        with self._resolver.write_requirements([prepared.package.requirement]) as requirements:
            self._resolver.run_uv(
                *("install", "--no-deps", "--only-binary", ":all:", "--link-mode", "copy", *options),
                *("--requirement", requirements, "--target", prepared.directory / "files"),
            )


def _separate_extensions(directory: Path) -> list[str]:
    """Moves WASI extension modules to `extensions` and deletes machine code. Returns the modules that are lost.

    componentize-py links each extension module into the component, so the importer needs only an empty file.
    """
    files = directory / "files"
    # Console scripts name the build machine's interpreter.
    shutil.rmtree(files / "bin", ignore_errors=True)
    missing_modules = []
    for path in sorted(filter(Path.is_file, files.rglob("*"))):
        module = get_extension_module(str(path.relative_to(files)))
        with path.open("rb") as file:
            magic = file.read(4)
        if module and magic == WASM_MAGIC:
            # The guest job links any file with an extension's suffix, so the suffix is added later.
            (directory / "extensions" / module).parent.mkdir(parents=True, exist_ok=True)
            path.rename(directory / "extensions" / f"{module}.wasm")
            (files / (module + EXTENSION_SUFFIX)).touch()
        elif module or magic == b"\x7fELF":
            path.unlink()
            missing_modules += [module.replace("/", ".")] if module else []
    (directory / "missing.json").write_text(json.dumps(missing_modules))
    return missing_modules
